parameters:
  name: {type: string, constraints: [{allowed_pattern: "[a-z][a-z0-9-]*"}]}
  rotation: {type: number}
  ca_certificate: {type: string}
  ca_private_key: {type: string, hidden: true}

resources:
  password:
    type: random::Password
    properties:
      keepers: {rotation: "${params.rotation}"}
  role:
    type: pg::Role
    properties: {name: "${params.name}", password: "${password.value}"}
  database:
    type: pg::Database
    properties: {name: "${params.name}", owner: "${role.name}"}

  key:
    type: tls::PrivateKey
  certificate:
    type: tls::Certificate
    properties:
      private_key: "${key.pem}"
      common_name: "${params.name}.platform.test"
      ca_certificate: "${params.ca_certificate}"
      ca_private_key: "${params.ca_private_key}"

  namespace:
    type: k8s::Object
    properties:
      manifest:
        apiVersion: v1
        kind: Namespace
        metadata: {name: "${params.name}"}
  secret:
    type: k8s::Object
    properties:
      manifest:
        apiVersion: v1
        kind: Secret
        metadata: {name: credentials, namespace: "${namespace.name}"}
        stringData:
          username: "${role.name}"
          password: "${password.value}"
          tls.crt: "${certificate.pem}"
          tls.key: "${key.pem}"
  settings:
    type: k8s::Object
    properties:
      manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings, namespace: "${namespace.name}"}
        data:
          database: "${database.name}"
          ca.crt: "${params.ca_certificate}"

outputs:
  namespace: {value: "${namespace.name}"}
