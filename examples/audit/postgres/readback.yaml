connections:
  orders: {type: postgres, url: "${ORDERS_URL}"}
