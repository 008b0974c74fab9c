parameters:
  name: {type: string}
  rotation: {type: number}
resources:
  password:
    type: random::Password
    properties:
      keepers: {rotation: "${params.rotation}"}
  role:
    type: postgres::Role
    properties: {name: "${params.name}", password: "${password.value}"}
  database:
    type: postgres::Database
    properties: {name: "${params.name}", owner: "${role.name}"}
outputs:
  database: {value: "${database.name}"}
  user: {value: "${role.name}"}
  password: {value: "${password.value}"}
