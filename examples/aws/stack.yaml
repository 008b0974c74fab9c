parameters:
  zones: {type: number, default: 2}
data:
  zones: {type: aws::availability_zones}
resources:
  vpc: {type: aws::vpc, properties: {cidr_block: 10.0.0.0/16}}
  subnet:
    for_each: ${slice(data.zones.names, 0, params.zones)}
    type: aws::subnet
    properties:
      vpc_id: ${vpc.id}
      availability_zone: ${each.key}
      cidr_block: ${cidrsubnet(vpc.cidr_block, 8, index(data.zones.names, each.key))}
outputs:
  subnets: {value: '${{for zone, s in subnet : zone => s.cidr_block}}'}
