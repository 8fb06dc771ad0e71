name: warehouse
version: "1.0.0"
description: Answers questions from PostgreSQL or Snowflake without changing anything, and delivers a table's new rows.
build: [go, build, -o, warehouse, .]
run: [./warehouse]
capabilities: [warehouse]
secrets:
  - name: WAREHOUSE_URL
    description: >-
      postgres://USER:PASSWORD@HOST/DATABASE, or
      snowflake://:TOKEN@ACCOUNT.snowflakecomputing.com/DATABASE/SCHEMA?warehouse=WAREHOUSE&role=ROLE,
      for a role that can only read
  - name: OPENAI_API_KEY
    description: For questions in plain words, with a model of OpenAI
    optional: true
  - name: ANTHROPIC_API_KEY
    description: For questions in plain words, with a model of Anthropic
    optional: true
env:
  WAREHOUSE_MODEL: openai/gpt-5-mini
  OPENAI_BASE_URL: https://api.openai.com/v1
  ANTHROPIC_BASE_URL: https://api.anthropic.com
  WAREHOUSE_MAX_ROWS: "1000"
  WAREHOUSE_MAX_SECONDS: "300"
  WAREHOUSE_MAX_COST: ""
  WAREHOUSE_TRUST: semi_trusted_customer
  WAREHOUSE_POLL_TABLE: ""
  WAREHOUSE_POLL_WHERE: ""
  WAREHOUSE_POLL_TARGET: ""
  WAREHOUSE_POLL_SCHEDULE: "@every 1m"
