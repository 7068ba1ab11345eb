version: 1

metadata:
  owner: payments
  domain: finance
  tags: [regulated]

source:
  format: csv
  pattern: Settle*.csv

items:
  settlements:
    totals: {label: Total, sums: [gross_eur, fee_eur]}
    columns:
      reference: {source: Reference, type: string}
      booked_on: {source: Booked on, type: date, format: "%d.%m.%Y"}
      scheme: {source: Scheme, type: string}
      gross_eur: {source: "Gross (€)", type: decimal, scale: 2, decimal_mark: ","}
      fee_eur: {source: "Fee (€)", type: decimal, scale: 2, decimal_mark: ","}
      memo: {source: Memo, type: string}

steps:
  clean.settlements: {}
  validate.settlements:
    requires: [clean.settlements]

exporters:
  sqlite.settlements: {path: ./warehouse/settlements.sqlite}

authoring:
  sample: samples/settlements/Settle_2031-03-14.csv
  unique:
    settlements: reference
