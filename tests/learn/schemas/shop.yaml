openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://{region}.example.com/{base}", variables: {base: {default: v2}}}]
paths:
  /tickets:
    get:
      parameters:
      - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
      - {name: limit, in: query, schema: {type: integer, default: 20, maximum: 50}}
      - {name: cursor, in: query, schema: {type: string}}
      - {name: api_key, in: query, required: true, schema: {type: string}}
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  data:
                    type: array
                    items: {additionalProperties: false, properties: {id: {type: string}, subject: {type: string}}}
                  total: {type: integer}
                  next_cursor: {type: string, nullable: true, example: abc}
    post:
      requestBody: &ticket {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}}
      responses:
        201: &one
          headers: {Location: {schema: {type: string}}}
          content: {application/json: {schema: {properties: {data: {$ref: "#/components/schemas/Ticket"}}}}}
        422: {$ref: "#/components/responses/Error"}
  /tickets/{ticketId}:
    parameters: [{name: ticketId, in: path, required: true, schema: {type: string}}]
    get: {responses: &found {200: *one, 404: {$ref: "#/components/responses/Error"}}}
    put: {requestBody: *ticket, responses: *found}
    patch:
      requestBody: {content: {application/json: {schema: {properties: {due: {type: string, nullable: true}}}}}}
      responses: {200: *one, 400: {content: {application/json: {schema: {properties: {detail: {type: string}}}}}}}
    delete: {responses: {204: {description: Gone}}}
  /tickets/{ticketId}/close:
    post: {responses: *found}
  /tickets/{ticketId}/notes:
    get: {responses: {200: {content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Note"}}}}}}}
    post:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Note"}}}}
      responses: {201: &note {content: {application/json: {schema: {$ref: "#/components/schemas/Note"}}}}}
  /notes/{id}:
    get: {responses: {200: *note}}
  /tags:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {required: [slug], properties: {slug: {type: string}, label: {type: string}}}
      responses: {201: &tag {content: {application/json: {example: {id: 7, slug: red, label: Red, uses: 0}}}}, 409: {}}
  /tags/{slug}:
    get: {responses: {200: *tag}}
  /agents/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    get: {responses: {200: &agent {content: {application/json: {example: {id: 1, name: Ada, motto: "${cost}"}}}}}}
    patch: {requestBody: {content: {application/json: {example: {name: Bo}}}}, responses: {200: *agent}}
    delete: {responses: {204: {}}}
  /settings:
    get: {responses: {200: &settings {content: {application/json: {example: {theme: dark, size: 2}}}}}}
    patch: {requestBody: {content: {application/json: {example: {theme: light}}}}, responses: {200: *settings}}
  /health:
    get: {responses: {200: {content: {text/plain: {schema: {type: string, example: up}}}}}}
components:
  responses:
    Error:
      content:
        application/json:
          schema:
            properties: {error: {required: [code, message], properties: {code: {type: integer}, message: {type: string}}}}
  schemas:
    Status: {type: string, enum: [closed, open]}
    Ticket:
      allOf:
      - properties:
          id: {type: string, readOnly: true, example: T-1001}
          createdAt: {type: string, format: date-time, readOnly: true}
          code: {type: string, readOnly: true, pattern: "^[A-Z]{3}-\\d{2}$"}
        required: [id]
      - required: [subject]
        properties:
          subject: {type: string, minLength: 1, example: Printer}
          priority: {type: integer, default: 3, minimum: 0, exclusiveMinimum: true}
          status: {$ref: "#/components/schemas/Status"}
          due: {type: string, nullable: true, example: soon}
          pin: {type: string, writeOnly: true}
    Note:
      properties:
        id: {type: integer, readOnly: true}
        text: {type: string, required: true, pattern: "(unclosed"}
        size: {type: int}
        replies: {type: array, items: {$ref: "#/components/schemas/Note"}}
