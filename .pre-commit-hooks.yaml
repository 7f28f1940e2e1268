- id: so-review
  name: second opinion
  description: Have a blind panel of models review what is being committed or pushed.
  entry: so hook git
  language: python
  stages: [pre-commit, manual]
  pass_filenames: false
  always_run: true # or a commit that only deletes files would be skipped
  verbose: true # a pass can still hold findings
  minimum_pre_commit_version: 3.2.0

- id: so-review-large
  name: second opinion on large or risky changes
  description: As so-review, but only for a change that `so route` sends to a panel.
  entry: so hook git --large-only
  language: python
  stages: [pre-commit, manual]
  pass_filenames: false
  always_run: true
  verbose: true
  minimum_pre_commit_version: 3.2.0
