-- A shop that does not exist. Every name, number, order and policy here is invented.

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, phone TEXT, town TEXT);
INSERT INTO customers VALUES
  (1, 'Ada Marsh',       '555-0101', 'Eastwick'),
  (2, 'Bruno Tell',      '555-0124', 'Northam'),
  (3, 'Katherine Okoro', '555-0133', 'Southby'),
  (4, 'Sam Reyes',       '555-0150', 'Eastwick'),
  (5, 'Sam Reyes',       '555-0151', 'Westmere'),
  (6, 'Lena Voss',       '555-0167', 'Northam'),
  (7, 'Imran Holt',      '555-0178', 'Southby'),
  (8, 'Noor Pike',       '555-0189', 'Westmere');

CREATE TABLE orders (
  number TEXT PRIMARY KEY, customer INTEGER REFERENCES customers, placed TEXT, item TEXT, price REAL,
  status TEXT, tracking TEXT, note TEXT
);
INSERT INTO orders VALUES
  ('A-1001', 1, '2025-02-03', 'desk lamp',       34.00, 'delivered', 'TRK-40117', NULL),
  ('A-1002', 6, '2025-02-10', 'wool coat',       89.00, 'delivered', 'TRK-40562', 'clearance'),
  ('A-1003', 3, '2025-02-11', 'espresso maker', 149.00, 'delivered', 'TRK-41930', NULL),
  ('A-1004', 4, '2025-02-17', 'tent',           210.00, 'delivered', 'TRK-42208', NULL),
  ('A-1005', 7, '2025-02-20', 'bookcase',       120.00, 'delivered', 'TRK-43771', 'furniture'),
  ('A-1006', 5, '2025-02-24', 'tent',           185.50, 'shipped',   'TRK-44045', NULL),
  ('A-1007', 1, '2025-03-01', 'kettle',          42.50, 'shipped',   'TRK-45386', NULL),
  ('A-1008', 2, '2025-03-02', 'headphones',      76.00, 'shipped',   'TRK-46629', NULL),
  ('A-1009', 8, '2025-03-03', 'rug',             64.00, 'packing',   NULL,        NULL),
  ('A-1010', 3, '2025-03-04', 'coffee beans',    12.00, 'packing',   NULL,        NULL);

CREATE VIRTUAL TABLE articles USING fts5(title, body, tokenize = 'porter');
INSERT INTO articles VALUES
  ('Returns', 'An item can be returned within 45 days of its order. Clearance items cannot be returned.'),
  ('Refunds', 'A refund is the price paid. For furniture, a collection fee of 15.00 is kept back.'),
  ('Cancelling', 'An order can be cancelled until it has shipped.'),
  ('Warranty', 'Electrical goods have a warranty of 24 months. Everything else has 12 months.'),
  ('Delivery', 'A parcel gets its tracking code when it ships, and arrives within five working days.');
