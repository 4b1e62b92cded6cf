package ledger

import "slices"

// NoteDerived remembers the file that a task's ID was made from. The caller stores the task.
func (tx *Tx) NoteDerived(t *Task, source string) error {
	t.Derived = true
	return tx.exec(`INSERT INTO derived (namespace, source, task) VALUES ($1, $2, $3) ON CONFLICT (namespace, source, task) DO NOTHING`, t.Namespace, digest(source), t.ID)
}

// StoppedWithEffects gives the tasks from a file that have ended short of their goal, and have effects that stand, or may.
// Of a task that has been undone, only those of its steps count: a step may have had no undo.
func (tx *Tx) StoppedWithEffects(namespace, source string) ([]*Task, error) {
	// This keeps the list as short as the number of tasks that are not done.
	err := tx.exec(`DELETE FROM derived WHERE namespace = $1 AND source = $2
		AND EXISTS (SELECT 1 FROM tasks WHERE tasks.namespace = $1 AND id = derived.task AND status = 'completed')`, namespace, digest(source))
	if err != nil {
		return nil, err
	}
	// CROSS keeps SQLite from walking all tasks in the order of their IDs.
	tasks, err := all[Task](tx, `SELECT body FROM derived CROSS JOIN tasks
		WHERE derived.namespace = $1 AND source = $2 AND tasks.namespace = $1 AND id = derived.task AND status NOT IN ('running', 'awaiting_confirmation')
		AND EXISTS (SELECT 1 FROM writes WHERE writes.namespace = $1 AND writes.task = derived.task AND stands = 1 AND role IN ('step', 'finally', 'undo'))
		ORDER BY id`, namespace, digest(source))
	tasks = slices.DeleteFunc(tasks, func(t *Task) bool {
		stands := true
		if t.Undone && err == nil {
			stands, err = tx.exists(`SELECT 1 FROM writes WHERE namespace = $1 AND task = $2 AND stands = 1 AND role = 'step' LIMIT 1`, namespace, t.ID)
		}
		return !stands
	})
	return tasks, err
}
