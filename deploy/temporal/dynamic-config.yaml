# The columns of Temporal's SQL schema hold 255 characters.
limit.maxIDLength:
  - value: 255
