description: A small site with a generated secret, written to the folder public.

parameters:
  title: {type: string, default: Hello from sinter}

resources:
  token:
    type: random::Password
    properties: {length: 32}

  settings:
    type: site::File
    properties:
      path: /.env
      content: |
        ADMIN_TOKEN=${token.value}

  assets:
    type: site::Directory
    properties: {path: /assets}

  style:
    type: site::File
    properties:
      path: ${assets.path}/style.css
      content: {get_file: style.css}

  index:
    type: site::File
    properties:
      path: /index.html
      content: |
        <!doctype html>
        <title>${params.title}</title>
        <link rel="stylesheet" href=".${style.path}?v=${style.sha256}">
        <h1>${params.title}</h1>

outputs:
  page:
    value: public${index.path}
  admin_token:
    value: ${token.value}
