package budgetd_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"budgetd.invalid/budgetd"
)

func fetch(t *testing.T, http2 bool, handler func(http.ResponseWriter, *budgetd.Hold)) (*http.Response, string) {
	t.Helper()
	meter := start(t, &fakeSidecar{}).Middleware(func(*http.Request, []byte) (budgetd.Price, error) { return price, nil })
	server := httptest.NewUnstartedServer(meter(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler(w, budgetd.HoldFrom(r.Context()))
	})))
	server.EnableHTTP2 = http2
	server.StartTLS()
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(body)
}

func expect(t *testing.T, fields http.Header, name, want string) {
	t.Helper()
	if got := strings.Join(fields.Values(name), " | "); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func TestHandlersOwnTrailersSurvive(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, flush := range []bool{false, true} {
			t.Run(fmt.Sprint("http2=", http2, ",flush=", flush), func(t *testing.T) {
				response, body := fetch(t, http2, func(w http.ResponseWriter, hold *budgetd.Hold) {
					w.Header().Set("Trailer", "Checksum")
					fmt.Fprint(w, "text")
					w.Header().Set("Checksum", "abc")
					if flush {
						w.(http.Flusher).Flush()
					}
					hold.Report(7)
				})
				if body != "text" {
					t.Errorf("the body is %q", body)
				}
				expect(t, response.Header, "Checksum", "")
				expect(t, response.Trailer, "Checksum", "abc")
				expect(t, response.Header, "AAuth-Budget", map[bool]string{true: "reserved=100", false: "cost=7, remaining=1"}[flush])
				expect(t, response.Trailer, "AAuth-Budget", map[bool]string{true: "cost=7"}[flush])
			})
		}
	}
}

func TestLongResponseIsNotKeptBack(t *testing.T) {
	response, body := fetch(t, false, func(w http.ResponseWriter, hold *budgetd.Hold) {
		for range 100 {
			fmt.Fprint(w, strings.Repeat("x", 1000))
		}
		hold.Report(7)
	})
	if len(body) != 100_000 {
		t.Errorf("the body has %d bytes", len(body))
	}
	expect(t, response.Header, "AAuth-Budget", "reserved=100")
	expect(t, response.Trailer, "AAuth-Budget", "cost=7")
}

func TestFixedLengthAnnouncesNoTrailer(t *testing.T) {
	response, _ := fetch(t, false, func(w http.ResponseWriter, _ *budgetd.Hold) {
		w.Header().Set("Content-Length", "4")
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "text")
	})
	expect(t, response.Header, "AAuth-Budget", "reserved=100")
	expect(t, response.Header, "Trailer", "")
}

func TestEarlyHintsAreNotTheStatus(t *testing.T) {
	response, _ := fetch(t, false, func(w http.ResponseWriter, _ *budgetd.Hold) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusTeapot)
	})
	if response.StatusCode != http.StatusTeapot {
		t.Errorf("the status is %d", response.StatusCode)
	}
	expect(t, response.Header, "AAuth-Budget", "cost=0, remaining=1")
}

func TestResponseControllerReachesTheConnection(t *testing.T) {
	_, body := fetch(t, false, func(w http.ResponseWriter, _ *budgetd.Hold) {
		control := http.NewResponseController(w)
		if err := control.SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
			t.Error(err)
		}
		conn, _, err := control.Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nraw")
	})
	if body != "raw" {
		t.Errorf("the body is %q", body)
	}
}
