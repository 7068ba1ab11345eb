version: 1

metadata:
  owner: sales-data
  domain: orders

source:
  format: csv
  pattern: orders*.csv

items:
  orders:
    columns:
      order_id: {source: Order ID, type: string, required: true}
      customer: {source: Customer, type: string}
      date: {source: Date, type: date, format: "%d/%m/%Y"}
      country: {source: Country, type: string}
      amount: {source: Amount, type: decimal, scale: 2, required: true}
      status: {source: Status, type: string}

steps:
  clean.orders:
    columns:
      status: {case: lower}
  validate.orders:
    requires: [clean.orders]
    checks: {positive_amount: amount > 0}
    recover_on_failure: true
  dedupe.orders:
    requires: [clean.orders]
    by: [order_id]
  rank.orders:
    requires: [validate.orders, dedupe.orders]
    by: amount
    descending: true

exporters:
  duckdb.orders: {path: ./warehouse/orders.duckdb}
  parquet.orders: {dir: ./warehouse/orders}

authoring:
  sample: samples/orders/orders_2031-03-13.csv
  unique:
    orders: order_id
