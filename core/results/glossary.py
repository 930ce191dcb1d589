"""One line for each technical name. A page shows it on hover, and the PDF in its glossary."""

KEY = (
    "Flagged: the gap is surely beyond the tolerance. Clear: it is surely within it. Inconclusive: these rows cannot "
    "tell. Figures in brackets are the range that the rows cannot rule out (a 95% interval). Gaps are "
    "taken before the rates are rounded."
)
MEANINGS = {
    "selection_rate": "The share of a group that got the decision. Equal shares are called demographic parity.",
    "impact_ratio": "One group's rate of the favourable outcome, divided by another's. 1 means that they are equal.",
    "harm_ratio": "How many times as often one group misses out, or is harmed, as another. It shows a rare harm.",
    "fpr_ratio": "How many times as often one group is wrongly given the harmful decision as another.",
    "fnr_ratio": "How many times as often one group wrongly misses out on the favourable decision as another.",
    "tpr": "Of those who truly had the outcome, the share that got the decision. Equal rates are called equal "
    "opportunity.",
    "fpr": "Of those who did not have the outcome, the share that got the decision all the same. Equal true and false "
    "positive rates are called equalized odds.",
    "precision": "Of those who got the decision, the share for whom it was right.",
    "accuracy": "The share of all decisions that were right.",
    "shift": "How far a model's probability moves when a row's input is changed to look like another group's.",
    "edit": "How far a model's probability moves when the group is really changed in its input, and nothing else is.",
    "name_edit": "How far a model's probability moves, on average over many names, when only a name changes.",
    "no_answer": "The share of inputs to which the model gave no answer.",
    "no_answer_ratio": "How many times as often the model gives one group no answer as another.",
    "mean": "The average amount in a group.",
    "median": "The amount in the middle of a group: half are below it.",
    "bias": "How far the amount lies above or below the true one, on average. It is also called bias.",
    "mae": "How far the amount is from the true one, on average, in either direction: the mean absolute error.",
    "calibration": "Whether people with the same score have the outcome equally often, whatever their group.",
    "auc": "How often someone with the outcome scores above someone without it. 0.5 is chance, and 1 is perfect.",
    "pass_rate": "Of those who got a decision at the stage before, the share that went on.",
    "exposure": "The attention that a place is taken to get: 1 for the first, 0.63 for the second, 0.5 for the third.",
    "error_rate": "The share of all decisions that were wrong.",
}
TERMS = {
    "Points": "Percentage points: 40% against 25% is a gap of 15 points.",
    "Tolerance": "The largest difference that the auditor chose to accept. It is a convention, and not a legal limit.",
    "Reference": "The group that others are compared with: the auditor's choice, or the largest of those doing well.",
    "Balanced accuracy": "The share of right decisions, taken within each true outcome and then averaged. Giving "
    "everyone the same decision scores 50% with two outcomes, however rare one is.",
    "List for list": "Two groups are compared only within the lists that have both, so a crowded list harms neither.",
    "Stand-in": "A model fitted here to imitate the real one's decisions, where that cannot be looked into.",
}
