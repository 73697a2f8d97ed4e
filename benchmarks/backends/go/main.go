// A backend that answers at once: behind the Go middleware or, for the proxy, bare.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"budgetd.invalid/budgetd"
)

const answer = `{"choices":[{"index":0,"message":{"role":"assistant","content":"Word."},"finish_reason":"stop"}],` +
	`"usage":{"prompt_tokens":10,"completion_tokens":10,"total_tokens":20}}`

func complete(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Handler-Entered", strconv.FormatInt(time.Now().UnixMicro(), 10))
	w.Header().Set("Content-Type", "application/json")
	if hold := budgetd.HoldFrom(r.Context()); hold != nil {
		hold.Report(30)
	}
	_, _ = io.Copy(io.Discard, r.Body)
	_, _ = io.WriteString(w, answer)
}

func price(*http.Request, []byte) (budgetd.Price, error) {
	return budgetd.Price{MaxCost: 100, Scopes: []string{"inference"}}, nil
}

func main() {
	var handler http.Handler = http.HandlerFunc(complete)
	if os.Getenv("BUDGETD_ADDRESS") != "" {
		client, err := budgetd.New(budgetd.Options{})
		if err != nil {
			log.Fatal(err)
		}
		handler = client.Middleware(price)(handler)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), handler))
}
