# One value passes through providers in Rust, Python, TypeScript, Go and C.
parameters:
  name: {type: string, default: orders}
resources:
  queue:
    type: queues::Queue
    properties:
      name: ${params.name}
  password:
    type: random::Password
    properties: {length: 24}
  database:
    type: databases::Database
    properties:
      name: for-${queue.id}
      password: ${password.value}
  alias:
    type: dns::Alias
    properties:
      name: ${database.name}
      target: ${database.address}
  bundle:
    type: archives::Zip
    properties:
      path: ${alias.host}.zip
      files:
        settings.env: |
          QUEUE=${queue.url}
          DATABASE=${alias.host}
  current:
    type: links::Link
    properties:
      path: current.zip
      target: ${bundle.path}
outputs:
  current: {value: "${current.target}"}
