parameters:
  name: {type: string}
  release: {type: string}
  network: {type: string}
resources:
  disk:
    type: api::Resource
    properties:
      path: /things
      body: {name: "${params.name}-disk-${params.release}"}
      ready_when: {field: status, equals: ready}
      replace_on: [name]
  server:
    type: api::Resource
    properties:
      path: /things
      body: {name: "${params.name}", uses: ["${disk.id}", "${params.network}"]}
      ready_when: {field: status, equals: ready}
outputs:
  disk: {value: "${disk.response.name}"}
