description: A database, a certificate and a namespace for each tenant.

parameters:
  tenants:
    type: json
    description: Each tenant's name, mapped to a number. Raise the number to give that tenant a new password.
    default: {acme: 1, globex: 1, initech: 1}

resources:
  ca_key:
    type: tls::PrivateKey
  ca:
    type: tls::Authority
    properties: {private_key: "${ca_key.pem}", common_name: Platform CA}
  tenants:
    type: stack::Group
    properties:
      for_each: "${params.tenants}"
      resource_def:
        type: tenant.yaml
        properties:
          name: "%key%"
          rotation: "%value%"
          ca_certificate: "${ca.pem}"
          ca_private_key: "${ca_key.pem}"

outputs:
  ca_certificate: {value: "${ca.pem}"}
  namespaces: {value: "${tenants.namespace}"}
