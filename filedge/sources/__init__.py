"""Where files come from: listing a folder or a bucket, and hashing what is there."""
