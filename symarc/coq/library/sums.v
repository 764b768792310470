(* The sum of g over the points 0, ..., n - 1. *)
Fixpoint Total (n : nat) (g : nat -> R) : R :=
  match n with O => 0 | S k => Total k g + g k end.

Definition Expect n (P g : nat -> R) := Total n (fun i => P i * g i).

Definition Var n (P g : nat -> R) := Expect n P (fun i => g i ^ 2) - Expect n P g ^ 2.

Definition Cov n (P g h : nat -> R) :=
  Expect n P (fun i => g i * h i) - Expect n P g * Expect n P h.

Definition KL n (a b : nat -> R) := Total n (fun i => a i * ln (a i / b i)).

Definition Apply n (K : nat -> nat -> R) (g : nat -> R) (i : nat) :=
  Total n (fun j => K i j * g j).

Definition transpose (K : nat -> nat -> R) i j := K j i.

Definition vector (values : list R) (i : nat) := List.nth i values 0.

Definition matrix (rows : list (list R)) (i : nat) := vector (List.nth i rows nil).

(* Every entry of K satisfies D. *)
Definition entries n (K : nat -> nat -> R) (D : R -> Prop) :=
  forall i j, (i < n)%nat -> (j < n)%nat -> D (K i j).

Definition symmetric n (K : nat -> nat -> R) :=
  forall i j, (i < n)%nat -> (j < n)%nat -> K i j = K j i.

Definition semidefinite n K :=
  symmetric n K /\ forall v, 0 <= Total n (fun i => v i * Apply n K v i).

Lemma Total_le n g h : (forall i, (i < n)%nat -> g i <= h i) -> Total n g <= Total n h.
Proof.
  induction n as [|n IH]; intros H; simpl; [lra|].
  pose proof (H n (Nat.lt_succ_diag_r n)). cut (Total n g <= Total n h); [lra | auto].
Qed.

Lemma Total_ext n g h : (forall i, (i < n)%nat -> g i = h i) -> Total n g = Total n h.
Proof. intros H. apply Rle_antisym; apply Total_le; intros; rewrite H; auto with real. Qed.

Lemma Total_plus n g h : Total n (fun i => g i + h i) = Total n g + Total n h.
Proof. induction n; simpl; lra. Qed.

Lemma Total_scale n c g : Total n (fun i => c * g i) = c * Total n g.
Proof. induction n as [|n IH]; simpl; [|rewrite IH]; ring. Qed.

Lemma Total_zero n : Total n (fun _ => 0) = 0.
Proof. induction n; simpl; lra. Qed.

Lemma Total_nonnegative n g : (forall i, (i < n)%nat -> 0 <= g i) -> 0 <= Total n g.
Proof. intros. rewrite <- (Total_zero n). now apply Total_le. Qed.

Lemma Total_one {n i} : (i < n)%nat -> 1 <= Total n (fun _ => 1).
Proof.
  destruct n; [lia|]. intros _. simpl.
  cut (0 <= Total n (fun _ => 1)); [|apply Total_nonnegative; intros]; lra.
Qed.

Lemma count_unique n k : Total n (fun _ => 1) = IZR (Z.of_nat k) -> n = k.
Proof.
  rewrite <- INR_IZR_INZ. intros H. apply INR_eq. rewrite <- H. clear H.
  induction n as [|n IH]; [easy | now rewrite S_INR, IH].
Qed.

Lemma Apply_ext n K g h i :
  (forall j, (j < n)%nat -> g j = h j) -> Apply n K g i = Apply n K h i.
Proof. intros H. apply Total_ext. intros. now rewrite H. Qed.

(* The sum of c * L g over the pairs (c, g), the last one first. *)
Fixpoint combination (pairs : list (R * (nat -> R))) (L : (nat -> R) -> R) : R :=
  match pairs with nil => 0 | (c, g) :: rest => combination rest L + c * L g end.

Lemma Apply_linear n K g pairs i :
  (forall j, (j < n)%nat -> g j = combination pairs (fun v => v j)) ->
  Apply n K g i = combination pairs (fun v => Apply n K v i).
Proof.
  intros H. rewrite (Apply_ext _ _ _ _ _ H). clear H. unfold Apply.
  induction pairs as [|[c v] rest IH]; simpl.
  - etransitivity; [|apply (Total_zero n)]. apply Total_ext. intros; simpl; ring.
  - rewrite <- IH, <- Total_scale, <- Total_plus. apply Total_ext. intros; ring.
Qed.

Lemma Total_linear n g pairs :
  (forall j, (j < n)%nat -> g j = combination pairs (fun v => v j)) ->
  Total n g = combination pairs (Total n).
Proof.
  intros H. rewrite (Total_ext _ _ _ H). clear H.
  induction pairs as [|[c v] rest IH]; simpl; [apply Total_zero|].
  now rewrite Total_plus, Total_scale, IH.
Qed.

Lemma Total_swap n m (a : nat -> nat -> R) :
  Total n (fun i => Total m (a i)) = Total m (fun j => Total n (fun i => a i j)).
Proof. induction n as [|n IH]; simpl; [now rewrite Total_zero | now rewrite Total_plus, IH]. Qed.

Lemma Total_adjoint n K g h :
  Total n (fun i => g i * Apply n K h i) = Total n (fun i => h i * Apply n (transpose K) g i).
Proof.
  transitivity (Total n (fun i => Total n (fun j => g i * (K i j * h j)))).
  - apply Total_ext. intros. now rewrite Total_scale.
  - rewrite Total_swap. apply Total_ext. intros. unfold Apply, transpose.
    rewrite <- Total_scale. apply Total_ext. intros; ring.
Qed.

Lemma Apply_symmetric {n K i} g :
  symmetric n K -> (i < n)%nat -> Apply n (transpose K) g i = Apply n K g i.
Proof. intros H Hi. apply Total_ext. intros. unfold transpose. now rewrite H. Qed.

Lemma entries_transpose {n K D} : entries n K D -> entries n (transpose K) D.
Proof. intros H i j Hi Hj. now apply H. Qed.

Lemma rule_summand {n i} g :
  (forall j, (j < n)%nat -> 0 <= g j) -> (i < n)%nat -> g i <= Total n g.
Proof.
  induction n as [|n IH]; intros H Hi; [lia|]. simpl.
  pose proof (H n (Nat.lt_succ_diag_r n)). destruct (Nat.eq_dec i n) as [->|].
  - cut (0 <= Total n g); [lra | apply Total_nonnegative; auto].
  - cut (g i <= Total n g); [lra | apply IH; [auto | lia]].
Qed.

Lemma rule_summand_strict {n i} g :
  (forall j, (j < n)%nat -> 0 < g j) -> 1 < Total n (fun _ => 1) -> (i < n)%nat ->
  g i < Total n g.
Proof.
  intros H Hn Hi. destruct n as [|[|m]]; [lia | simpl in Hn; lra |].
  assert (G : forall j, (j < S m)%nat -> 0 <= g j) by (intros; left; auto).
  change (g i < Total (S m) g + g (S m)). destruct (Nat.eq_dec i (S m)) as [->|].
  - pose proof (rule_summand g G (Nat.lt_0_succ m)). pose proof (H O ltac:(lia)). lra.
  - pose proof (@rule_summand _ i g G ltac:(lia)). pose proof (H (S m) ltac:(lia)). lra.
Qed.

Lemma exists_least {n i} (g : nat -> R) :
  (i < n)%nat -> exists k, (k < n)%nat /\ forall j, (j < n)%nat -> g k <= g j.
Proof.
  destruct n as [|n]; [lia|]. intros _. induction n as [|n (k & Hk & H)].
  - exists O. split; [lia|]. intros j Hj. replace j with O by lia. lra.
  - destruct (Rle_dec (g k) (g (S n))); [exists k | exists (S n)]; (split; [lia|]);
      intros j Hj; (destruct (Nat.eq_dec j (S n)) as [->|]; [|specialize (H j ltac:(lia))]); lra.
Qed.

(* total / mass lies between two values that satisfy D. *)
Definition average (D : R -> Prop) (total mass : R) :=
  exists a b, D a /\ D b /\ a * mass <= total <= b * mass.

Lemma Total_average {n i} (D : R -> Prop) w g s :
  (i < n)%nat -> (forall j, (j < n)%nat -> 0 <= w j) ->
  (forall j, (j < n)%nat -> s j = w j * g j) -> (forall j, (j < n)%nat -> D (g j)) ->
  average D (Total n s) (Total n w).
Proof.
  intros Hi Hw Hs HD. destruct (exists_least g Hi) as (a & Ha & A).
  destruct (exists_least (fun j => - g j) Hi) as (b & Hb & B).
  exists (g a), (g b). rewrite <- !Total_scale.
  repeat split; auto; apply Total_le; intros j Hj; rewrite (Hs j Hj);
    generalize (A j Hj) (B j Hj) (Hw j Hj); nra.
Qed.

Lemma Apply_average_entries {n i K D} g :
  (i < n)%nat -> (forall j, (j < n)%nat -> 0 <= g j) -> entries n K D ->
  average D (Apply n K g i) (Total n g).
Proof. intros Hi Hg HK. apply (Total_average D g (K i) _ Hi); auto. intros; ring. Qed.

Lemma Apply_average_operand {n i K} (D : R -> Prop) g :
  (i < n)%nat -> entries n K (fun x => 0 <= x) -> (forall j, (j < n)%nat -> D (g j)) ->
  average D (Apply n K g i) (Apply n K (fun _ => 1) i).
Proof.
  intros Hi HK Hg. apply (Total_average D _ g _ Hi); auto; intros j Hj; [|ring].
  generalize (HK i j Hi Hj). lra.
Qed.

Lemma Total_positive {n} w s :
  0 < Total n w -> (forall j, (j < n)%nat -> 0 <= s j) ->
  (forall j, (j < n)%nat -> 0 < w j -> 0 < s j) -> 0 < Total n s.
Proof.
  intros Hw Hs H. apply Rnot_le_lt. intros Z. apply (Rlt_not_le _ _ Hw).
  rewrite <- (Total_zero n). apply Total_le. intros j Hj.
  generalize (rule_summand s Hs Hj) (H j Hj). lra.
Qed.

(* Sums with the factor w range over the m points, listed by index, at which w is positive. *)
Lemma rule_support n w :
  (forall i, (i < n)%nat -> 0 <= w i) -> 0 < Total n w ->
  exists m index, (0 < m)%nat /\
    (forall j, (j < m)%nat -> (index j < n)%nat /\ 0 < w (index j)) /\
    forall g, (forall i, w i = 0 -> g i = 0) -> Total n g = Total m (fun j => g (index j)).
Proof.
  intros H positive.
  cut (exists m index, (forall j, (j < m)%nat -> (index j < n)%nat /\ 0 < w (index j)) /\
    forall g, (forall i, w i = 0 -> g i = 0) -> Total n g = Total m (fun j => g (index j))).
  { intros (m & index & A & B). exists m, index. split; [|now split].
    rewrite (B w) in positive by auto. destruct m; [simpl in positive; lra | lia]. }
  clear positive. induction n as [|n IH]; [exists O, (fun j => j); split; [lia | easy]|].
  destruct IH as (m & index & A & B); [auto|]. destruct (H n) as [W|W]; [lia | |].
  - exists (S m), (fun j => if Nat.eq_dec j m then n else index j). split.
    + intros j Hj. destruct Nat.eq_dec; [auto|]. destruct (A j); [lia | auto].
    + intros g Hg. simpl. rewrite (B g Hg). destruct (Nat.eq_dec m m); [|lia].
      f_equal. apply Total_ext. intros. destruct Nat.eq_dec; [lia | easy].
  - exists m, index. split; [intros j Hj; destruct (A j Hj); auto|].
    intros g Hg. simpl. rewrite (B g Hg), (Hg n) by auto. ring.
Qed.

Ltac restrict_sums n H :=
  cbv beta; repeat match goal with |- context [Total n ?g] =>
    rewrite (H g) by (let E := fresh in intros ? E; rewrite E; ring)
  end.

(* The conjunction of p over a list, which Coq can compute for a fixed number of points. *)
Fixpoint holds_for {A} (p : A -> Prop) (items : list A) : Prop :=
  match items with [] => True | [x] => p x | x :: rest => p x /\ holds_for p rest end.

Lemma holds_for_member {A} (p : A -> Prop) items x : holds_for p items -> In x items -> p x.
Proof.
  induction items as [|a [|b rest] IH]; [easy | now intros H [<-|[]] |].
  intros [H K] [<-|M]; auto.
Qed.

Lemma rule_components n (p : nat -> Prop) : holds_for p (seq 0 n) -> forall i, (i < n)%nat -> p i.
Proof. intros H i Hi. apply (holds_for_member _ _ _ H), in_seq. lia. Qed.

Definition table n (K : nat -> nat -> R) :=
  map (fun ij => K (fst ij) (snd ij)) (list_prod (seq 0 n) (seq 0 n)).

Lemma in_square {n i j} : (i < n)%nat -> (j < n)%nat -> In (i, j) (list_prod (seq 0 n) (seq 0 n)).
Proof. intros. apply in_prod; apply in_seq; lia. Qed.

Lemma entries_table n K D : holds_for D (table n K) -> entries n K D.
Proof.
  intros H i j Hi Hj. apply (holds_for_member _ _ _ H).
  exact (in_map (fun ij => K (fst ij) (snd ij)) _ _ (in_square Hi Hj)).
Qed.

Lemma symmetric_table n K : table n K = table n (transpose K) -> symmetric n K.
Proof. intros H i j Hi Hj. exact (ext_in_map H _ (in_square Hi Hj)). Qed.

Ltac expand_table :=
  cbv [holds_for table map list_prod app seq fst snd transpose matrix vector List.nth].
