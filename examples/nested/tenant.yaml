description: One tenant's folder, with a password and the settings of its workers.

parameters:
  name: {type: string}
  workers: {type: number}

resources:
  home:
    type: disk::Directory
    properties: {path: "/${params.name}"}

  password:
    type: random::Password
    properties: {length: 24}

  workers:
    type: stack::Group
    properties:
      count: ${params.workers}
      # A change reaches one worker at a time, and a failure stops it there.
      batch: 1
      resource_def:
        type: disk::File
        properties:
          path: ${home.path}/worker-%index%.conf
          content: |
            tenant = ${params.name}
            password = ${password.value}

outputs:
  home:
    value: tenants${home.path}
