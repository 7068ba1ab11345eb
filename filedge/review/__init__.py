"""Reports for reviewers and auditors."""
