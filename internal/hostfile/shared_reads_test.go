package hostfile

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallersShareOnlyARunThatBeganAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group SharedReads[string, string]
		file, runs := "before", 0
		answers := make(chan string, 20)
		ask := func() {
			answer, err := group.Do(t.Context(), "key", func() (string, error) {
				runs++
				defer time.Sleep(time.Second)
				return file, nil
			})
			assert.NoError(t, err)
			answers <- answer
		}
		go ask()
		synctest.Wait()
		file = "after"
		for range 19 {
			go ask()
		}
		require.Equal(t, "before", <-answers)
		for range 19 {
			require.Equal(t, "after", <-answers)
		}
		require.Equal(t, 2, runs)

		file = "later"
		ask()
		require.Equal(t, "later", <-answers)
		require.Empty(t, group.queues)
	})
}

func TestADatedQuestionSharesAnyRunSinceItsDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group SharedReads[string, int]
		runs := 0
		ask := func(ctx context.Context) int {
			answer, err := group.Do(ctx, "key", func() (int, error) {
				runs++
				return runs, nil
			})
			require.NoError(t, err)
			return answer
		}
		first, second := AskedAt(t.Context(), Now()), AskedAt(t.Context(), Now())
		require.Equal(t, 1, ask(first))
		require.Equal(t, 1, ask(second))
		require.Equal(t, 2, ask(AskedAt(t.Context(), Now())))
		require.Equal(t, 3, ask(t.Context()))

		time.Sleep(2 * answerLifetime)
		group.mu.Lock()
		defer group.mu.Unlock()
		require.Empty(t, group.queues)
	})
}

func TestFailuresAndCancellationsStayWithTheirCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group SharedReads[string, int]
		failure := errors.New("failed")
		for range 2 {
			go func() {
				_, err := group.Do(t.Context(), "key", func() (int, error) {
					time.Sleep(time.Minute)
					return 0, failure
				})
				assert.ErrorIs(t, err, failure)
			}()
			synctest.Wait()
		}
		one := func() (int, error) { return 1, nil }
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := group.Do(impatient, "key", one)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		for _, key := range []string{"another key", "key"} {
			answer, err := group.Do(t.Context(), key, one)
			require.NoError(t, err)
			require.Equal(t, 1, answer)
		}
	})
}
