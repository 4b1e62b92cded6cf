columns: {job: text, date: time, order: integer, tracking: text, total: cents}
id: job
time: date
timezone: Europe/Berlin
checks:
  - read: orders.query
    with:
      sql: SELECT status, tracking, total_cents FROM orders WHERE id = $1
      params: ["${item.order}"]
    absent_if: observed.count == 0
    equals:
      rows[0].status: shipped
      rows[0].tracking: ${item.tracking}
      rows[0].total_cents: ${item.total}
