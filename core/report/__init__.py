"""The wording, tables and charts of an audit, and the PDF made from them."""
