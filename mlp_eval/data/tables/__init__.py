"""Tables: CSV and its kin, and data frames."""
