version: 1
pipelines:
  - id: orders
    folder: pipelines/orders
    watched_directory: ./samples/orders
    audit_db: env:ORDERS_AUDIT_DB_URL
    audit_export: ./audit-exports/orders
  - id: settlements
    folder: pipelines/settlements
    watched_directory: ./samples/settlements
    audit_db: env:SETTLEMENTS_AUDIT_DB_URL
    audit_export: ./audit-exports/settlements
