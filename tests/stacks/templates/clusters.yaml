parameters:
  release: {type: string, default: "1"}
  nodes: {type: number, default: 3}
resources:
  network:
    type: api::Resource
    properties:
      path: /things
      body: {name: network}
      ready_when: {field: status, equals: ready}
  cluster:
    type: stack::Group
    properties:
      count: ${params.nodes}
      resource_def:
        type: node.yaml
        properties: {name: "node%index%", release: "${params.release}", network: "${network.id}"}
outputs:
  disks: {value: "${cluster.disk}"}
