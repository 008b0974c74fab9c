parameters:
  ttl: {type: string, default: 1h}
  capability: {type: string, default: read}

resources:
  policy:
    type: api::Resource
    properties:
      path: /sys/policies/acl
      id: app
      envelope: data
      body:
        policy: 'path "app/*" { capabilities = ["${params.capability}"] }'

  engine:
    type: api::Resource
    properties:
      path: /sys/mounts
      id: app
      envelope: data
      absent_when: {status: 400}
      create: {method: POST, path: "/sys/mounts/{id}"}
      update:
        method: POST
        path: /sys/mounts/{id}/tune
        body: {default_lease_ttl: "${params.ttl}"}
      replace_on: [type]
      body: {type: kv, config: {default_lease_ttl: "${params.ttl}"}}

  approle:
    type: api::Resource
    properties:
      path: /sys/auth
      id: approle
      envelope: data
      absent_when: {status: 400}
      update: false
      body: {type: approle}

  role:
    type: api::Resource
    properties:
      path: /auth/${approle.id}/role
      id: app
      envelope: data
      body: {token_ttl: "${params.ttl}", token_policies: ["${policy.id}"]}

  login:
    type: api::Resource
    properties:
      path: /auth/${approle.id}/role/${role.id}/secret-id
      id_field: secret_id_accessor
      envelope: data
      secret_fields: [secret_id]
      read:
        method: POST
        path: /auth/approle/role/app/secret-id-accessor/lookup
        body: {secret_id_accessor: "{id}"}
      update: false
      delete:
        method: POST
        path: /auth/approle/role/app/secret-id-accessor/destroy
        body: {secret_id_accessor: "{id}"}

  entity:
    type: api::Resource
    properties:
      path: /identity/entity
      object_path: /identity/entity/id/{id}
      envelope: data
      body: {name: app, metadata: {ttl: "${params.ttl}"}}

outputs:
  accessor: {value: "${login.id}"}
  entity: {value: "${entity.id}"}
  secret_id: {value: "${login.response.secret_id}"}
