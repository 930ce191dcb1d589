"""The one place in which groups are compared.

An analysis brings an `Estimator` for each of its measures (`estimator`). `pairwise.compare` forms every pair of groups,
corrects for their number and judges each (`verdicts`), which gives rows of the table `comparisons` (`table`).
`findings` words those rows, by what each measure declares in `metrics`.
"""
