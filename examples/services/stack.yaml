description: One Deployment for each entry of a map.
parameters:
  services:
    type: map(object({image = string, replicas = optional(number, 1)}))
    default: {web: {image: "nginx:1.27", replicas: 2}, cache: {image: "redis:7"}}
resources:
  deployment:
    for_each: ${params.services}
    type: k8s::Object
    properties:
      manifest:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${each.key}", namespace: default}
        spec:
          replicas: ${each.value.replicas}
          selector: {matchLabels: {app: "${each.key}"}}
          template:
            metadata: {labels: {app: "${each.key}"}}
            spec: {containers: [{name: main, image: "${each.value.image}"}]}
