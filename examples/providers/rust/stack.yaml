resources:
  orders:
    type: queues::Queue
    properties: {name: orders, capacity: 500}
outputs:
  url: {value: "${orders.url}"}
