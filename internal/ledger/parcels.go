package ledger

// PieceOf names a piece of one of a run's parcels.
func PieceOf(run, digest string) Document[[]byte] {
	return Document[[]byte]("parcel/" + run + "/" + digest)
}

// ForgetParcels removes the parcels of every run of a task but one, which may be empty.
func (tx *Tx) ForgetParcels(ref Ref, exceptRun string) error {
	return tx.exec(`DELETE FROM documents WHERE namespace = $1 AND task = $2 AND name LIKE 'parcel/%' AND name NOT LIKE $3`,
		ref.Namespace, ref.ID, string(PieceOf(exceptRun, "%")))
}
