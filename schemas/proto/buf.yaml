version: v2
lint:
  use: [STANDARD, COMMENTS]
  except:
    # The service is parley.v1.Mesh.
    - SERVICE_SUFFIX
