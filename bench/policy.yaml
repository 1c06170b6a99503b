# The same three checks as the peers make.
version: 1
policies:
  - name: data
    versioning:
      allow: enabled
    lifecycle:
      keep:
        - days: 365
          except: {tags: {deleted: "true"}}
    tags:
      require: {Owner: "*"}
