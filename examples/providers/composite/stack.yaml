parameters:
  rotation: {type: number, default: 0}
resources:
  orders:
    type: platform::Database
    properties: {name: orders, rotation: "${params.rotation}"}
outputs:
  user: {value: "${orders.user}"}
  password: {value: "${orders.password}"}
