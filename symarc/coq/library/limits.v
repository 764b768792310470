(* Limits as t tends to 0 from above are taken along this sequence. *)
Definition small (k : nat) := / (INR k + 2).

Definition tends (g : R -> R) (y : R) := Un_cv (fun k => g (small k)) y.

Definition eventually (p : R -> Prop) := exists N, forall k, (N <= k)%nat -> p (small k).

Lemma small_range k : 0 < small k /\ 0 < 1 - small k.
Proof.
  unfold small. pose proof (pos_INR k). assert ((INR k + 2) * / (INR k + 2) = 1) by (field; lra).
  nra.
Qed.

Lemma eventually_range : eventually (fun t => 0 < t /\ 0 < 1 - t).
Proof. exists O. intros. apply small_range. Qed.

Lemma eventually_both {p q} : eventually p -> eventually q -> eventually (fun t => p t /\ q t).
Proof. intros [N P] [M Q]. exists (N + M)%nat. split; [apply P | apply Q]; lia. Qed.

Lemma eventually_weaken {p} {q : R -> Prop} : eventually p -> (forall t, p t -> q t)
  -> eventually q.
Proof. intros [N P] H. exists N. auto. Qed.

Lemma eventually_everywhere {n} {p : nat -> R -> Prop} :
  (forall i, (i < n)%nat -> eventually (p i)) -> eventually (fun t => forall i,
    (i < n)%nat -> p i t).
Proof.
  induction n as [|n IH]; intros H; [exists O; lia|].
  apply (eventually_weaken (eventually_both (IH ltac:(auto)) (H n ltac:(lia)))).
  intros t [A B] i Hi. destruct (Nat.eq_dec i n) as [->|]; [easy | apply A; lia].
Qed.

Lemma eventually_close {g y e} : tends g y -> 0 < e -> eventually (fun t => Rabs (g t - y) < e).
Proof. intros H E. exact (H e E). Qed.

Lemma eventually_positive {g y} : tends g y -> 0 < y -> eventually (fun t => 0 < g t).
Proof. intros H Y. apply (eventually_weaken (eventually_close H Y)). intros t. split_absolute. Qed.

Lemma eventually_nonzero {g y} : tends g y -> y <> 0 -> eventually (fun t => g t <> 0).
Proof.
  intros H Y. apply (eventually_weaken (eventually_close H (Rabs_pos_lt y Y))).
  intros t. split_absolute.
Qed.

Lemma tends_ext {g y} k z : tends g y -> eventually (fun t => k t = g t) -> z = y -> tends k z.
Proof.
  intros H E -> e He. apply (@eventually_weaken _ (fun t => Rabs (k t - y) < e)
    (eventually_both E (eventually_close H He))). now intros t [-> B].
Qed.

Lemma tends_equal {g y k z} : tends g y -> (forall t, k t = g t) -> z = y -> tends k z.
Proof. intros H E. apply (tends_ext _ _ H). now exists O. Qed.

Lemma tends_constant c : tends (fun _ => c) c.
Proof. intros e E. exists O. intros. now rewrite R_dist_eq. Qed.

Lemma tends_Rplus {g y k z} : tends g y -> tends k z -> tends (fun t => g t + k t) (y + z).
Proof. apply CV_plus. Qed.

Lemma tends_Rmult {g y k z} : tends g y -> tends k z -> tends (fun t => g t * k t) (y * z).
Proof. apply CV_mult. Qed.

Lemma tends_continuous {F g y} : continuity_pt F y -> tends g y -> tends (fun t => F (g t)) (F y).
Proof. apply continuity_seq. Qed.

Lemma tends_chain {F c g y} : derivable_pt_lim F y c -> tends g y -> tends (fun t => F (g t)) (F y).
Proof. intros H. apply tends_continuous, derivable_continuous_pt. now exists c. Qed.

Lemma tends_parameter : tends (fun t => t) 0.
Proof.
  apply cv_infty_cv_0. intros M. exists (Z.to_nat (up M)). intros k K.
  assert (L : (up M <= Z.of_nat k)%Z) by lia. apply IZR_le in L.
  rewrite INR_IZR_INZ. generalize (archimed M). lra.
Qed.

Lemma tends_line x v : tends (fun t => x + t * v) x.
Proof.
  apply (tends_equal (tends_Rplus (tends_constant x)
    (tends_Rmult tends_parameter (tends_constant v))));
    intros; ring.
Qed.

Lemma tends_Total {n} {g : nat -> R -> R} {y} :
  (forall i, (i < n)%nat -> tends (g i) (y i)) ->
  tends (fun t => Total n (fun i => g i t)) (Total n y).
Proof. induction n; intros H; simpl; [apply tends_constant | apply tends_Rplus; auto]. Qed.

Lemma tends_Apply {n} K i {g : nat -> R -> R} {y} :
  (forall j, (j < n)%nat -> tends (g j) (y j)) ->
  tends (fun t => Apply n K (fun j => g j t) i) (Apply n K y i).
Proof.
  intros H. apply (@tends_Total n (fun j t => K i j * g j t)). intros j Hj.
  exact (tends_Rmult (tends_constant _) (H j Hj)).
Qed.

Lemma tends_power {g y k z} :
  0 < y \/ 0 <= y /\ 0 < z -> tends g y -> tends k z ->
  tends (fun t => power (g t) (k t)) (power y z).
Proof.
  intros H G K. destruct (Rlt_dec 0 y) as [Y|Y].
  - apply (tends_ext _ _
      (tends_chain (derivative_exp _) (tends_Rmult K (tends_chain (derivative_ln Y) G))));
      [apply (eventually_weaken (eventually_positive G Y)); intros|]; now apply power_Rpower.
  - replace y with 0 in * by lra. assert (Z : 0 < z / 2) by lra. rewrite power_of_zero by lra.
    intros e E. apply (@eventually_weaken _ (fun t => Rabs (power (g t) (k t) - 0) < e)
      (eventually_both (eventually_close K Z) (eventually_both (eventually_close G Rlt_0_1)
        (eventually_close G (exp_pos (/ (z / 2) * ln e)))))).
    intros t. rewrite !Rminus_0_r. intros (A & B & C).
    assert (z / 2 < k t) by (revert A; clear; split_absolute).
    destruct (Req_dec (g t) 0) as [->|N]; [rewrite power_of_zero, Rabs_R0; lra|].
    pose proof (Rabs_pos_lt _ N) as P. apply (Rle_lt_trans _ _ _ (power_magnitude _ _ N)).
    apply Rlt_trans with (Rpower (Rabs (g t)) (z / 2)); [|now apply Rpower_small].
    apply exp_increasing. generalize (ln_increasing _ _ P B). rewrite ln_1. nra.
Qed.

Lemma ln_below_power {x e} : 0 < x < 1 -> 0 < e -> Rabs (ln x) <= / e * Rpower x (- e).
Proof.
  intros [X L] E. generalize (ln_increasing _ _ X L) (exp_ineq1_le (- e * ln x)).
  rewrite ln_1. intros. rewrite Rabs_left by easy. apply (Rmult_le_reg_l e); [easy|].
  rewrite <- Rmult_assoc, Rinv_r; unfold Rpower; lra.
Qed.

Lemma ln_nonpositive x : x <= 0 -> ln x = 0.
Proof. intros. unfold ln. destruct Rlt_dec; [exfalso; lra | easy]. Qed.

Lemma continuous_x_ln_x k : continuity_pt (fun x => x * ln x ^ S k) 0.
Proof.
  intros e E. set (c := (2 * INR (S k)) ^ S k).
  assert (K : 0 < INR (S k)) by (apply lt_0_INR; lia). assert (C : 0 < c) by (apply pow_lt; lra).
  exists (Rmin 1 (Rpower (e / c) (/ / 2))). split; [apply Rmin_pos; [lra | apply exp_pos]|].
  intros x [_ H]. unfold dist, R_met, R_dist in *. rewrite Rmult_0_l, Rminus_0_r in *.
  destruct (Rle_dec x 0); [now rewrite ln_nonpositive, pow_i, Rmult_0_r, Rabs_R0 by (easy || lia)|].
  apply Rmin_Rgt in H. rewrite Rabs_mult, <- RPow_abs. rewrite (Rabs_pos_eq x) in * by lra.
  assert (small : Rpower x (/ 2) < e / c) by (apply Rpower_small; try apply Rdiv_lt_0_compat; lra).
  apply Rle_lt_trans with (x * (/ / (2 * INR (S k)) * Rpower x (- / (2 * INR (S k)))) ^ S k).
  - apply Rmult_le_compat_l; [lra|]. apply pow_incr. split; [apply Rabs_pos|].
    apply ln_below_power; [lra | apply Rinv_0_lt_compat; lra].
  - rewrite Rinv_inv, Rpow_mult_distr. fold c.
    rewrite <- (Rpower_pow _ (Rpower _ _)), Rpower_mult by apply exp_pos.
    replace (- / _ * _) with (/ 2 + - (1)) by (field; lra).
    rewrite Rpower_plus, Rpower_Ropp, Rpower_1 by lra.
    replace e with (c * (e / c)) by (field; lra).
    replace (x * _) with (c * Rpower x (/ 2)) by (field; lra). now apply Rmult_lt_compat_l.
Qed.

(* x divides a power of w, so that w vanishes where x does, and fast enough to absorb ln x. *)
Lemma tends_weighted_ln m k {w w0 x x0 r r0} :
  0 <= x0 -> tends w w0 -> tends x x0 -> tends r r0 -> w0 ^ S m = x0 * r0 ->
  eventually (fun t => w t ^ S m = x t * r t) ->
  tends (fun t => w t * ln (x t) ^ S k) (w0 * ln x0 ^ S k).
Proof.
  intros [P| <-] W X Q E0 E.
  - exact (tends_Rmult W (tends_chain (derivative_pow _ _) (tends_chain (derivative_ln P) X))).
  - rewrite (ln_nonpositive 0), pow_i, Rmult_0_r by (lra || lia). intros e He.
    pose proof (tends_Rmult Q (tends_continuous (continuous_x_ln_x (m + k * S m)) X)) as L.
    apply (@eventually_weaken _ (fun t => Rabs (w t * ln (x t) ^ S k - 0) < e)
      (eventually_both E (eventually_close L (pow_lt e (S m) He)))).
    intros t [A B]. rewrite Rmult_0_l, Rmult_0_r in B. rewrite Rminus_0_r in *.
    apply Rnot_le_lt. intros N. apply (Rlt_not_le _ _ B).
    change (S (m + k * S m)) with (S k * S m)%nat.
    rewrite <- Rmult_assoc, (Rmult_comm (r t)), <- A, pow_mult, <- Rpow_mult_distr, <- RPow_abs.
    apply pow_incr. lra.
Qed.

Lemma weighted_ln_intro m {w x r} : 0 <= x -> w ^ S m = x * r -> weighted_ln_defined w x.
Proof.
  intros [X| <-] E; [now left | right]. split; [easy|].
  destruct (Req_dec w 0) as [|N]; [easy|]. destruct (pow_nonzero w (S m) N). lra.
Qed.

Lemma rule_interior {g y} : tends g y -> eventually (fun t => 0 <= g t) -> 0 <= y.
Proof.
  intros G H. apply Rnot_lt_le. intros Y.
  destruct (eventually_both H (@eventually_close _ _ (- y) G ltac:(lra))) as [N A].
  generalize (A N (le_n N)). split_absolute.
Qed.

Lemma rule_interior_zero {g y} : tends g y -> eventually (fun t => g t = 0) -> y = 0.
Proof. intros G H. exact (UL_sequence _ _ _ G (tends_ext g 0 (tends_constant 0) H eq_refl)). Qed.
