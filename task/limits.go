package task

// The limits on a task. Sizes are in bytes of JSON.
const (
	// MaxTaskSize bounds the task itself.
	MaxTaskSize = 1 << 20
	// MaxArgsSize bounds the resolved arguments of one operation. A read that
	// is given earlier results may take up to MaxObservedSize.
	MaxArgsSize = 1 << 20
	// MaxObservedSize bounds the result of one read.
	MaxObservedSize = 8 << 20
	// MaxSteps bounds steps, checks and finally steps together.
	MaxSteps = 2000
	// MaxItems and MaxConcurrency bound a loop's max_items and concurrency.
	MaxItems       = 10000
	MaxConcurrency = 50
	// MaxItemSize and MaxItemKeySize bound one item of a loop and its item_key.
	MaxItemSize    = 64 << 10
	MaxItemKeySize = 200
	// MaxBatchSize bounds the rows that a loop's approve shows.
	MaxBatchSize = 1400 << 10
	// MaxAttempts bounds budget.attempts.
	MaxAttempts = 100
)
