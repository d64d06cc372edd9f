"""BIDS derivatives, for one recording or a cohort."""
