// Ticket is the program behind the fault campaign's commands connection. Like
// most command-line clients, it makes one request and fails if that does.
//
//	ticket URL MARK TEXT
package main

import (
	"log"
	"net/http"
	"net/url"
	"os"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: ticket URL MARK TEXT")
	}
	response, err := http.PostForm(os.Args[1], url.Values{"key": {os.Getenv("READBACK_KEY")}, "mark": {os.Args[2]}, "text": {os.Args[3]}})
	if err != nil {
		log.Fatal(err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
}
