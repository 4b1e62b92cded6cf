// Command refund-orders prepares this example. It creates the table
// sample_orders in the database at ORDERS_URL, with 50 orders of which 40 are
// cancelled, and gives each a payment in the sandbox's Stripe.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

// The amounts are in cents.
const schema = `
	CREATE TABLE sample_orders (
		id integer PRIMARY KEY, payment_intent text NOT NULL, amount bigint NOT NULL,
		currency text NOT NULL, status text NOT NULL, refund_id text);
	INSERT INTO sample_orders
	SELECT 1000 + n, 'pi_order_' || 1000 + n, 1000 + 25 * n, 'usd', CASE WHEN n % 5 = 0 THEN 'shipped' ELSE 'cancelled' END
	FROM generate_series(1, 50) AS n`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || os.Getenv("ORDERS_URL") == "" {
		log.Fatal("usage: ORDERS_URL=postgres://… go run ./examples/refund-orders SANDBOX_URL")
	}
	if err := seed(context.Background(), os.Getenv("ORDERS_URL"), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	fmt.Println("Created sample_orders and its payments.")
}

func seed(ctx context.Context, database, sandbox string) error {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	// If the sandbox is not there, no table is left to get in the way of a second try.
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, schema); err != nil {
			return fmt.Errorf("create sample_orders: %w", err)
		}
		var payment string
		rows, _ := tx.Query(ctx, `SELECT json_build_object('id', payment_intent, 'amount', amount, 'currency', currency) FROM sample_orders`)
		_, err := pgx.ForEachRow(rows, []any{&payment}, func() error { return addPayment(ctx, sandbox, payment) })
		return err
	})
}

func addPayment(ctx context.Context, sandbox, payment string) error {
	address := strings.TrimSuffix(sandbox, "/") + "/control/stripe/payments"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(payment)) //nolint:gosec // The user names the sandbox.
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request) //nolint:gosec // As above.
	if err != nil {
		return fmt.Errorf("is `readback dev --sandbox` running? %w", err)
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s is not the sandbox: it answered %s", sandbox, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
