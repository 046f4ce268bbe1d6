"""Reading Swagger 2.0 and OpenAPI 3 specs. Nothing here opens a connection."""
