parameters:
  description: {type: string, default: The web site}
  rotation: {type: number, default: 1}

resources:
  # The name is the id, and the object lives below its collection.
  organisation:
    type: gitea::Resource
    properties:
      path: /orgs
      id_field: username
      update_method: PATCH
      body: {username: acme, description: "${params.description}", visibility: private}

  # It is made at one path, and lives at another.
  repository:
    type: gitea::Resource
    properties:
      path: /orgs/${organisation.id}/repos
      object_path: /repos/${organisation.id}/{id}
      id_field: name
      update_method: PATCH
      create: {body: {auto_init: true}}
      body: {name: site, description: "${params.description}", private: true}

  # They always exist, and are emptied in place of a delete.
  topics:
    type: gitea::Resource
    properties:
      path: /repos/${organisation.id}/${repository.id}/topics
      create: false
      delete: {method: PUT, body: {topics: []}}
      body: {topics: [web, docs]}

  # Gitea chooses the id, so `find_by` settles a create whose answer is lost.
  team:
    type: gitea::Resource
    properties:
      path: /orgs/${organisation.id}/teams
      object_path: /teams/{id}
      find_by: name
      update_method: PATCH
      body:
        name: developers
        description: ${params.description}
        units_map: {repo.code: write, repo.issues: write}

  password:
    type: random::Password
    properties:
      keepers: {rotation: "${params.rotation}"}

  # An administrator writes it at one path, and anybody reads it at another.
  user:
    type: gitea::Resource
    properties:
      path: /admin/users
      id_field: username
      read: {path: "/users/{id}"}
      update: {method: PATCH, body: {login_name: builder, source_id: 0}}
      body:
        username: builder
        email: builder@example.test
        full_name: ${params.description}
        password: ${password.value}
        must_change_password: false

  membership:
    type: gitea::Resource
    properties:
      path: /teams/${team.id}/members
      id: ${user.id}

  # Gitea shows the colour as `ff0000`, which is no drift.
  label:
    type: gitea::Resource
    properties:
      path: /repos/${organisation.id}/${repository.id}/labels
      find_by: name
      update_method: PATCH
      body: {name: bug, color: "#FF0000", description: "${params.description}"}

  webhook:
    type: gitea::Resource
    properties:
      path: /repos/${organisation.id}/${repository.id}/hooks
      find_by: config.url
      update_method: PATCH
      body:
        type: gitea
        active: false
        events: [push]
        config: {url: "http://127.0.0.1:13000/builds/${params.rotation}", content_type: json}

  # It is read only as an item of a list, which never has its value.
  secret:
    type: gitea::Resource
    properties:
      path: /repos/${organisation.id}/${repository.id}/actions/secrets
      id: BUILDER_PASSWORD
      id_field: name
      read: {list: true}
      body: {data: "${password.value}", description: "${params.description}"}

outputs:
  clone_url: {value: "${repository.response.clone_url}"}
