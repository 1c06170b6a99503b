# A starter policy: it reports harmful changes to any bucket, and asks nothing of them as they are.
# `bucketwatch init` writes one from your account, and docs/policy.md has the whole language.
version: 1
policies:
  - name: every-bucket
    versioning: {protect: true}
    lifecycle: {protect: true}

  # - name: production
  #   match: {tags: {Environment: prod}}
  #   versioning: {allow: enabled}
  #   lifecycle:
  #     keep: [{days: 365, except: [{prefix: tmp/}]}]
  #   tags:
  #     require: {Owner: "*"}
  #     protect: {CostCenter: {restore: true}}
