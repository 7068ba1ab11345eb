- id: filedge-check
  name: filedge check
  description: Check the registry, the pipelines and their runbooks, and that none holds a secret.
  entry: filedge check
  language: python
  pass_filenames: false
  always_run: true
