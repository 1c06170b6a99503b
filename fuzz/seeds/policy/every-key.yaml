version: 1
policies:
  - &first
    name: all
    match: {names: "d*", tags: {Env: [prod]}, accounts: 111122223333, regions: eu-west-1}
    versioning: {allow: enabled, protect: true}
    lifecycle:
      keep: [{prefix: '', days: forever, old_version_days: 30, except: {prefix: logs/}}]
      expire:
        - {prefix: logs/, tags: {t: 1.10}, larger_than: 1, smaller_than: 9, within_days: 2}
        - old_versions_within_days: 90 # a comment
      abort_uploads_within_days: 7
      protect: {owners: '*/deploy'}
    tags:
      require: {Owner: '*'}
      protect: {Pin: {value: "gr\u00fcn", restore: true}, Env: }
  - {<<: *first, name: !!str again}
exemptions:
  - match: {names: data}
    checks: tag-required
    subjects: Owner
    reason: >
      moving
    until: 2027-03-01
