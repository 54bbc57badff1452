package host

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoProgramOutlastsTheNeedThatItServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &admissions{byVM: map[string]*admission{}}
		quick := func(ctx context.Context) error { return ctx.Err() }
		first, second := a.open("dev"), a.open("dev")
		require.ErrorIs(t, a.run(t.Context(), "other", quick), errNotAdmitted)

		ended := false
		go func() {
			assert.ErrorIs(t, a.run(t.Context(), "dev", func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				ended = true
				return context.Cause(ctx)
			}), errNotAdmitted)
		}()
		synctest.Wait()
		first()
		require.NoError(t, a.run(t.Context(), "dev", quick), "the second need is still open")
		second()
		require.True(t, ended)
		require.ErrorIs(t, a.run(t.Context(), "dev", quick), errNotAdmitted)
	})
}
