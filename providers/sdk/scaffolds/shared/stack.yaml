parameters:
  name: {type: string, default: world}
resources:
  hello:
    type: my-provider::Greeting
    properties:
      name: ${params.name}
outputs:
  message: {value: "${hello.message}"}
