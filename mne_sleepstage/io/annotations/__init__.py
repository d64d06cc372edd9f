"""Scorings on a Raw's annotations: whose each label is, and how ours are read and written.

`ledger` is the stored format, `ownership` applies the rules to it for stages and events alike, and
`recovery` makes a ledger for labels that have none. The readers and writers build on those.
"""
