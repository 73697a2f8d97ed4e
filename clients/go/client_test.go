package budgetd_test

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"time"

	"budgetd.invalid/budgetd"
	pb "budgetd.invalid/budgetd/budgetdv1"
)

var (
	request = &pb.HttpRequest{Method: "POST"}
	price   = budgetd.Price{MaxCost: 100}
)

func TestDoAlwaysSettles(t *testing.T) {
	failure := errors.New("failed")
	cases := map[string]struct {
		work func(hold *budgetd.Hold, cancel func()) error
		want string
	}{
		"reported":         {func(h *budgetd.Hold, _ func()) error { h.Report(7); return nil }, "cost=7"},
		"silent":           {func(*budgetd.Hold, func()) error { return nil }, "cost=100"},
		"invalid report":   {func(h *budgetd.Hold, _ func()) error { h.Report(-1); return nil }, "cost=100"},
		"error":            {func(*budgetd.Hold, func()) error { return failure }, "released"},
		"error after work": {func(h *budgetd.Hold, _ func()) error { h.Report(7); return failure }, "cost=7"},
		"panic":            {func(*budgetd.Hold, func()) error { panic(failure) }, "released"},
		"cancelled":        {func(_ *budgetd.Hold, cancel func()) error { cancel(); return failure }, "cost=100"},
		"deferred release": {func(h *budgetd.Hold, _ func()) error {
			defer h.Release(context.Background())
			_, err := h.Commit(context.Background(), 7)
			return err
		}, "cost=7"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			sidecar := &fakeSidecar{}
			client := start(t, sidecar)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			func() {
				defer func() { _ = recover() }()
				client.Do(ctx, request, price, func(hold *budgetd.Hold) error { return c.work(hold, cancel) })
			}()
			if got := sidecar.outcomes(); !maps.Equal(got, map[string]int{c.want: 1}) {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestEveryHoldEndsAcrossBrokenStreamsAndCancellations(t *testing.T) {
	sidecar := &fakeSidecar{breakEvery: 9}
	client := start(t, sidecar)
	var callers sync.WaitGroup
	for i := range 400 {
		callers.Go(func() {
			ctx := t.Context()
			if i%2 == 1 {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, time.Duration(i)*100*time.Microsecond)
				defer cancel()
			}
			err := client.Do(ctx, request, price, func(hold *budgetd.Hold) error {
				hold.Report(int64(i % 2))
				time.Sleep(5 * time.Millisecond) // long enough for renewals to race the commit
				return nil
			})
			if err != nil && i%2 == 0 {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if err := client.Close(); err != nil {
		t.Fatal(err)
	}
	if got := sidecar.outcomes(); got["open"] != 0 || got["cost=0"] != 200 {
		t.Errorf("got %v, want none open and 200 at cost=0", got)
	}
}

func TestInvalidTextFailsOnlyItsOwnCall(t *testing.T) {
	client := start(t, &fakeSidecar{})
	_, err := client.Reserve(t.Context(), &pb.HttpRequest{Path: "\xff"}, price)
	if failure := new(budgetd.Error); !errors.As(err, &failure) || failure.Reason != "INVALID_ARGUMENT" {
		t.Errorf("got %v, want INVALID_ARGUMENT", err)
	}
	if _, err := client.Reserve(t.Context(), request, price); err != nil {
		t.Error(err)
	}
}

func TestClosedClientIsUnavailable(t *testing.T) {
	client := start(t, &fakeSidecar{})
	client.Close()
	if _, err := client.Reserve(t.Context(), request, price); !errors.Is(err, budgetd.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}
