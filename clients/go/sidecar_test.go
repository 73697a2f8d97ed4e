package budgetd_test

import (
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"budgetd.invalid/budgetd"
	pb "budgetd.invalid/budgetd/budgetdv1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// fakeSidecar grants everything and records how each hold ends. The suite in
// tests/clients runs this package against the real one.
type fakeSidecar struct {
	pb.UnimplementedMeterServiceServer
	// breakEvery ends a stream, unanswered, after it has applied this many batches.
	breakEvery int

	mu    sync.Mutex
	holds map[string]string
}

func start(t *testing.T, sidecar *fakeSidecar) *budgetd.Client {
	t.Helper()
	sidecar.holds = map[string]string{}
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	pb.RegisterMeterServiceServer(server, sidecar)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	client, err := budgetd.New(budgetd.Options{Address: "unix:" + path, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func (s *fakeSidecar) Pipeline(stream pb.MeterService_PipelineServer) error {
	for batches := 1; ; batches++ {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		response := &pb.PipelineResponse{BatchDone: true}
		for _, call := range batch.Calls {
			response.Results = append(response.Results, s.apply(call))
		}
		if batches == s.breakEvery {
			return status.Error(codes.Unavailable, "broken")
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func (s *fakeSidecar) apply(call *pb.Call) *pb.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := &pb.Result{Tag: call.Tag}
	hold := &pb.Hold{Reserved: 100, BudgetHeader: "reserved=100", Lease: durationpb.New(3 * time.Millisecond)}
	switch call := call.Call.(type) {
	case *pb.Call_Reserve:
		if s.holds[call.Reserve.HoldId] == "" {
			s.holds[call.Reserve.HoldId] = "open"
		}
		result.Result = &pb.Result_Reserve{Reserve: &pb.ReserveResponse{Outcome: &pb.ReserveResponse_Hold{Hold: hold}}}
	case *pb.Call_Extend:
		result.Result = &pb.Result_Extend{Extend: &pb.ExtendResponse{Outcome: &pb.ExtendResponse_Hold{Hold: hold}}}
	case *pb.Call_Commit:
		cost := fmt.Sprint("cost=", call.Commit.GetCost())
		if call.Commit.CostUnknown {
			cost = "cost=100"
		}
		s.holds[call.Commit.HoldId] = cost
		result.Result = &pb.Result_Commit{Commit: &pb.CommitResponse{BudgetHeader: cost + ", remaining=1", BudgetTrailer: cost}}
	case *pb.Call_Release:
		s.holds[call.Release.HoldId] = "released"
		result.Result = &pb.Result_Release{Release: &pb.ReleaseResponse{BudgetHeader: "cost=0, remaining=1", BudgetTrailer: "cost=0"}}
	}
	return result
}

// outcomes counts holds by how they ended.
func (s *fakeSidecar) outcomes() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for _, outcome := range s.holds {
		counts[outcome]++
	}
	return counts
}
