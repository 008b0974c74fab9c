description: A child stack for each tenant. Taking a name out of the list deletes only that tenant.

parameters:
  tenants: {type: comma_delimited_list, default: "acme,globex"}
  workers: {type: number, default: 2}

resources:
  tenants:
    type: stack::Group
    properties:
      for_each: ${params.tenants}
      resource_def:
        type: tenant.yaml
        properties:
          name: "%key%"
          workers: ${params.workers}

outputs:
  homes:
    value: ${tenants.home}
