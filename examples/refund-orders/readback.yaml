# Stripe needs no entry: it comes from STRIPE_API_KEY, or from the sandbox.
connections:
  orders: {type: postgres, url: "${ORDERS_URL}"}
