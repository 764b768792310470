(* g exceeds every bound as t tends to 0. *)
Definition diverges (g : R -> R) := forall M, eventually (fun t => M < g t).

Lemma diverges_equal {g k} : diverges g -> (forall t, k t = g t) -> diverges k.
Proof. intros H E M. apply (eventually_weaken (H M)). intros t. now rewrite E. Qed.

Lemma diverges_variable a : diverges (fun t => a + / t).
Proof.
  intros M. assert (P : 0 < Rabs (M - a) + 1) by (generalize (Rabs_pos (M - a)); lra).
  apply (eventually_weaken (eventually_both eventually_range
    (eventually_close tends_parameter (Rinv_0_lt_compat _ P)))).
  intros t [[T _] B]. rewrite Rminus_0_r, Rabs_pos_eq in B by lra.
  apply Rinv_lt_contravar in B; [|nra]. rewrite Rinv_inv in B. revert B. split_absolute.
Qed.

Lemma diverges_plus {g k} : diverges g -> diverges k -> diverges (fun t => g t + k t).
Proof. intros G K M. apply (eventually_weaken (eventually_both (G M) (K 0))). intros; lra. Qed.

Lemma diverges_shift {g k z} : diverges g -> tends k z -> diverges (fun t => g t + k t).
Proof.
  intros G K M. apply (eventually_weaken (eventually_both (G (M - z + 1))
    (eventually_close K Rlt_0_1))).
  intros t. split_absolute.
Qed.

Lemma diverges_mult {g k} : diverges g -> diverges k -> diverges (fun t => g t * k t).
Proof.
  intros G K M. apply (eventually_weaken (eventually_both (G (Rabs M)) (K 1))).
  intros t. generalize (Rabs_pos M) (Rle_abs M). nra.
Qed.

Lemma diverges_scale {g k z} : diverges g -> tends k z -> 0 < z -> diverges (fun t => g t * k t).
Proof.
  intros G K Z M. apply (eventually_weaken (eventually_both (G (2 * Rabs M / z))
    (@eventually_close _ _ (z / 2) K ltac:(lra)))).
  intros t [A B]. assert (z / 2 < k t) by (revert B; clear; split_absolute).
  assert (2 * Rabs M / z * z = 2 * Rabs M) by (field; lra).
  generalize (Rabs_pos M) (Rle_abs M). intros. assert (0 <= 2 * Rabs M / z) by nra. nra.
Qed.

Lemma diverges_pow m {g} : diverges g -> diverges (fun t => g t ^ S m).
Proof.
  intros G. induction m; [apply (diverges_equal G); intros; ring | exact (diverges_mult G IHm)].
Qed.

Lemma diverges_exp {g} : diverges g -> diverges (fun t => exp (g t)).
Proof. intros G M. apply (eventually_weaken (G M)). intros t. generalize (exp_ineq1_le (g t)). lra.
  Qed.

Lemma diverges_ln {g} : diverges g -> diverges (fun t => ln (g t)).
Proof.
  intros G M. apply (eventually_weaken (G (exp M))). intros t H.
  rewrite <- (ln_exp M). apply ln_increasing; [apply exp_pos | easy].
Qed.

Lemma diverges_Rabs {g} : diverges g -> diverges (fun t => Rabs (g t)).
Proof. intros G M. apply (eventually_weaken (G M)). intros t. split_absolute. Qed.

Lemma diverges_power {e g} : 0 < e -> diverges g -> diverges (fun t => power (g t) e).
Proof.
  intros E G M. apply (eventually_weaken (eventually_both (G 0)
    (diverges_exp (diverges_scale (diverges_ln G) (tends_constant e) E) M))).
  intros t [P H]. rewrite power_Rpower by easy. now rewrite Rmult_comm in H.
Qed.

Lemma tends_inverse {g} : diverges g -> tends (fun t => / g t) 0.
Proof. intros G. apply cv_infty_cv_0. exact G. Qed.

Lemma tends_negative_power {e g} : 0 < - e -> diverges g -> tends (fun t => power (g t) e) 0.
Proof.
  intros E G. apply (tends_ext _ _ (tends_inverse (diverges_power E G))); [|easy].
  apply (eventually_weaken (G 0)). intros. now rewrite !power_Rpower, Rpower_Ropp, Rinv_inv.
Qed.

Lemma tends_atan {g} : diverges g -> tends (fun t => atan (g t)) (PI / 2).
Proof.
  intros G. apply (tends_ext _ _ (tends_Rplus (tends_constant (PI / 2))
    (tends_chain (derivative_Ropp _) (tends_chain (derivative_atan _) (tends_inverse G))))).
  - apply (eventually_weaken (G 0)). intros. rewrite atan_inv; lra.
  - rewrite atan_0. lra.
Qed.

Lemma tends_erf {g} : diverges g -> tends (fun t => erf (g t)) 1.
Proof.
  intros G e E. apply (@eventually_weaken _ (fun t => Rabs (erf (g t) - 1) < e)
    (eventually_both (G 0) (eventually_close (tends_inverse (diverges_exp (diverges_pow 1 G)))
      (Rmult_lt_0_compat _ _ E (Rdiv_lt_0_compat _ 4 PI_RGT_0 ltac:(lra)))))).
  intros t [P B]. rewrite Rminus_0_r, <- exp_Ropp, Rabs_pos_eq in B by (left; apply exp_pos).
  pose proof (erf_increasing_on 0 (g t) I I P) as S. rewrite erf_0 in S.
  pose proof (erf_range (g t)). pose proof (erf_square (g t)). pose proof PI_RGT_0.
  pose proof (gaussian_rest_bound (g t)). assert (1 - erf (g t) * erf (g t) < e) by nra.
  rewrite Rabs_left; nra.
Qed.

(* A function that does not increase is at least its limit at infinity. *)
Lemma rule_limit (D : R -> Prop) g g' a y :
  (forall u v, D u -> u <= v -> D v) -> (forall u, D u -> derivable_pt_lim g u (g' u)) -> D a ->
  tends (fun t => g (a + / t)) y -> 0 <= y ->
  ((forall u, D u -> 0 <= - g' u) -> 0 <= g a) /\ ((forall u, D u -> 0 < - g' u) -> 0 < g a).
Proof.
  intros U H A L Y. assert (I : is_interval D) by (intros x z u X _ [? _]; now apply (U x)).
  assert (B : (forall u, D u -> 0 <= - g' u) -> forall b, a <= b -> 0 <= g b - y).
  { intros S b Hb. apply (rule_interior (tends_Rplus (tends_constant _)
      (tends_chain (derivative_Ropp _) L))).
    apply (eventually_weaken (diverges_variable a b)). intros t T.
    destruct (mean_value b (a + / t) I H) as (c & C & _ & E); try apply (U a); try easy; try lra.
    specialize (S c C). nra. }
  split; intros S; [generalize (B S a); lra|].
  destruct (mean_value a (a + 1) I H A) as (c & C & _ & E); [apply (U a); easy || lra | lra |].
  generalize (S c C) (B (fun u Du => Rlt_le _ _ (S u Du)) (a + 1)). lra.
Qed.

Lemma exp_reflect x : exp x = / exp (- x).
Proof. now rewrite exp_Ropp, Rinv_inv. Qed.

Lemma tends_odd F {g y} :
  (forall x, F (- x) = - F x) -> tends (fun t => F (- g t)) y -> tends (fun t => F (g t)) (- y).
Proof.
  intros O H. apply (tends_equal (tends_chain (derivative_Ropp _) H)); [|easy].
  intros t. rewrite O. ring.
Qed.
