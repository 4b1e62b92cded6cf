CREATE TABLE orders (id bigint PRIMARY KEY, status text NOT NULL, tracking text, total_cents bigint NOT NULL);
INSERT INTO orders VALUES
    (1041, 'shipped', 'DHL-0041', 125000),
    (1042, 'shipped', 'DHL-0042', 8050),
    (1043, 'packed', NULL, 1999);
