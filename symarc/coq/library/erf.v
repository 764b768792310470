Definition erf (x : R) := 2 / sqrt PI * RInt (fun t => exp (- t ^ 2)) 0 x.

Lemma gaussian_continuous x : continuous (fun t => exp (- t ^ 2)) x.
Proof. apply (ex_derive_continuous (fun t => exp (- t ^ 2))). now auto_derive. Qed.

Lemma gaussian_integrable a b : ex_RInt (fun t => exp (- t ^ 2)) a b.
Proof. apply (ex_RInt_continuous (fun t => exp (- t ^ 2))). intros. apply gaussian_continuous. Qed.

Lemma gaussian_derivative x :
  derivable_pt_lim (RInt (fun t => exp (- t ^ 2)) 0) x (exp (- x ^ 2)).
Proof.
  apply is_derive_Reals, (is_derive_RInt (fun t => exp (- t ^ 2)) _ 0);
    [|apply gaussian_continuous].
  apply filter_forall. intros. apply (RInt_correct (fun t => exp (- t ^ 2))), gaussian_integrable.
Qed.

Lemma derivative_erf x : derivable_pt_lim erf x (2 * exp (- x ^ 2) / sqrt PI).
Proof.
  replace (2 * _ / _) with (2 / sqrt PI * exp (- x ^ 2)) by lra.
  exact (derivable_pt_lim_scal _ _ _ _ (gaussian_derivative x)).
Qed.

Lemma erf_0 : erf 0 = 0.
Proof. unfold erf. rewrite RInt_point. apply Rmult_0_r. Qed.

Lemma zero_derivative g x : (forall u, derivable_pt_lim g u 0) -> g x = g 0.
Proof.
  intros H. destruct (rule_taylor_1 (fun _ => True) g (fun _ => 0) 0 x) as (c & _ & E); easy || lra.
Qed.

Lemma erf_opp x : erf (- x) = - erf x.
Proof.
  cut (erf (- x) + erf x = erf (- 0) + erf 0); [rewrite Ropp_0, erf_0; lra|].
  apply (zero_derivative (fun y => erf (- y) + erf y)). intros u.
  pose proof (derivable_pt_lim_plus _ _ _ _ _
    (derivable_pt_lim_comp _ _ _ _ _ (derivative_Ropp u) (derivative_erf _)) (derivative_erf u))
      as D.
  replace ((- u) ^ 2) with (u ^ 2) in D by ring. replace (_ + _) with 0 in D by lra. exact D.
Qed.

Lemma erf_increasing_on : increasing_on (fun _ => True) erf.
Proof.
  intros x y _ _ H. destruct (MVT_cor2 erf _ x y H (fun c _ => derivative_erf c)) as (c & E & _).
  pose proof (Rdiv_lt_0_compat _ _ (exp_pos (- c ^ 2)) (sqrt_lt_R0 _ PI_RGT_0)). nra.
Qed.

(* The square of the Gaussian integral to x, plus this, is constant. *)
Definition gaussian_rest (x : R) := RInt (fun t => exp (- (x ^ 2 * (1 + t ^ 2))) / (1 + t ^ 2)) 0 1.

Lemma gaussian_rest_continuous x t :
  continuous (fun t => exp (- (x ^ 2 * (1 + t ^ 2))) / (1 + t ^ 2)) t.
Proof. apply (ex_derive_continuous (fun t => exp _ / _)). auto_derive. nra. Qed.

Lemma gaussian_rest_derivative x :
  derivable_pt_lim gaussian_rest x (-2 * exp (- x ^ 2) * RInt (fun t => exp (- t ^ 2)) 0 x).
Proof.
  set (g := fun x t => exp (- (x ^ 2 * (1 + t ^ 2))) / (1 + t ^ 2)).
  assert (D : forall x t, is_derive (fun u => g u t) x (-2 * x * exp (- (x * x * (1 + t * t))))).
  { intros y t. unfold g. auto_derive; [easy|]. rewrite !Rmult_1_r. field. nra. }
  replace (-2 * _ * _) with (RInt (fun t => Derive (fun u => g u t) x) 0 1).
  - apply is_derive_Reals, (is_derive_RInt_param g).
    + apply filter_forall. intros y t _. eexists. apply D.
    + intros t _. eapply continuity_2d_pt_ext; [intros; symmetry; apply is_derive_unique, D|].
      apply continuity_2d_pt_mult;
        [|apply continuity_1d_2d_pt_comp; [apply derivable_continuous_pt, derivable_pt_exp|]];
        repeat first [apply continuity_2d_pt_opp | apply continuity_2d_pt_mult
          | apply continuity_2d_pt_plus | apply continuity_2d_pt_id1 | apply continuity_2d_pt_id2
          | apply continuity_2d_pt_const].
    + apply filter_forall. intros y. apply (ex_RInt_continuous (g y)). intros.
      apply gaussian_rest_continuous.
  - pose proof (is_RInt_comp_lin _ x 0 0 1 _ (RInt_correct _ _ _ (gaussian_integrable _ _))) as L.
    apply (is_RInt_scal _ _ _ (-2 * exp (- x ^ 2))) in L.
    rewrite Rmult_0_r, Rmult_1_r, !Rplus_0_r in L. apply is_RInt_unique. revert L.
    apply is_RInt_ext. intros t _. symmetry. etransitivity; [apply is_derive_unique, D|].
    replace (- (x * x * _)) with (- x ^ 2 + - (x * t + 0) ^ 2) by ring. rewrite exp_plus.
    unfold scal; simpl; unfold mult; simpl. ring.
Qed.

Lemma erf_square x : erf x * erf x * PI = PI - 4 * gaussian_rest x.
Proof.
  set (G := RInt (fun t => exp (- t ^ 2)) 0).
  assert (E : G x * G x + gaussian_rest x = G 0 * G 0 + gaussian_rest 0).
  { apply (zero_derivative (fun y => G y * G y + gaussian_rest y)). intros u.
    pose proof (derivable_pt_lim_plus _ _ _ _ _ (derivable_pt_lim_mult _ _ _ _ _
      (gaussian_derivative u) (gaussian_derivative u)) (gaussian_rest_derivative u)) as D.
    replace (_ + _) with 0 in D by lra. exact D. }
  assert (Z : G 0 = 0) by exact (RInt_point _ _).
  assert (A : gaussian_rest 0 = atan 1 - atan 0).
  { apply is_RInt_unique, (is_RInt_derive atan); intros t _; [|apply gaussian_rest_continuous].
    replace (- (0 ^ 2 * _)) with 0 by ring. unfold Rdiv. rewrite exp_0, Rmult_1_l.
    apply is_derive_Reals, derivative_atan. }
  rewrite Z, A, atan_1, atan_0 in E. pose proof (sqrt_lt_R0 _ PI_RGT_0).
  transitivity (4 * (G x * G x)); [|lra].
  rewrite <- (sqrt_sqrt PI) by (left; apply PI_RGT_0). unfold erf. fold G. field. lra.
Qed.

Lemma gaussian_rest_bound x : 0 < gaussian_rest x <= exp (- x ^ 2).
Proof.
  split.
  - apply RInt_gt_0; intros; [lra | | apply gaussian_rest_continuous].
    apply Rdiv_lt_0_compat; [apply exp_pos | nra].
  - replace (exp _) with (RInt (fun _ => exp (- x ^ 2)) 0 1)
      by (rewrite RInt_const; unfold scal; simpl; unfold mult; simpl; ring).
    apply RInt_le; [lra | | apply ex_RInt_const |].
    + apply (ex_RInt_continuous (fun t => exp _ / _)). intros. apply gaussian_rest_continuous.
    + intros t _. apply Rle_div_l; [nra|]. rewrite Rmult_plus_distr_l, Ropp_plus_distr, Rmult_1_r,
      exp_plus.
      apply Rmult_le_compat_l; [left; apply exp_pos|]. rewrite exp_Ropp.
      assert (1 <= exp (x ^ 2 * t ^ 2)) by (generalize (exp_ineq1_le (x ^ 2 * t ^ 2)); nra).
      apply Rle_trans with (/ 1); [apply Rinv_le_contravar; lra | nra].
Qed.

Lemma erf_range x : -1 < erf x < 1.
Proof.
  generalize (erf_square x) (gaussian_rest_bound x) PI_RGT_0. intros.
  assert (erf x * erf x < 1) by nra. nra.
Qed.

(* Encloses erf at a constant, by integrating its Taylor models. *)
Ltac evaluate_erf :=
  unfold erf; repeat split; (integral || integral with (i_prec 160, i_degree 30, i_fuel 1000)).
