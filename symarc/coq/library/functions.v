(* x to the power y, with 0^0 = 1. A theorem states the conditions under which it is defined. *)
Definition power (x y : R) : R :=
  if Rlt_dec 0 x then Rpower x y
  else if Req_EM_T y (IZR (Int_part y)) then powerRZ x (Int_part y) else 0.

(* ln x is defined, or it is the logarithm of 0 in a product whose other factor w is 0. *)
Definition weighted_ln_defined (w x : R) := 0 < x \/ x = 0 /\ w = 0.

Lemma use_relation c {a b x y} : a = b -> x = y + c * (a - b) -> x = y.
Proof. intros -> ->. ring. Qed.

Lemma Int_part_IZR k : Int_part (IZR k) = k.
Proof. unfold Int_part. rewrite <- (tech_up _ (k + 1)); [lia | |]; rewrite plus_IZR; lra. Qed.

Lemma power_Rpower x y : 0 < x -> power x y = Rpower x y.
Proof. intros. unfold power. now destruct Rlt_dec. Qed.

Lemma power_integer x k : powerRZ x k = power x (IZR k).
Proof.
  unfold power. rewrite Int_part_IZR.
  destruct Rlt_dec; [now apply powerRZ_Rpower | now destruct Req_EM_T].
Qed.

Lemma power_one x : x = power x 1.
Proof. rewrite <- power_integer. simpl. ring. Qed.

Lemma power_inverse x : / x = power x (-1).
Proof. rewrite <- power_integer. simpl. now rewrite Rmult_1_r. Qed.

Lemma power_of_zero y : y <> 0 -> power 0 y = 0.
Proof.
  intros H. unfold power. destruct Rlt_dec; [lra|]. destruct Req_EM_T as [E|]; [|easy].
  destruct (Int_part y); [easy | |]; simpl; rewrite pow_i by lia; [easy | apply Rinv_0].
Qed.

Lemma power_of_one y : power 1 y = 1.
Proof. rewrite power_Rpower by lra. unfold Rpower. now rewrite ln_1, Rmult_0_r, exp_0. Qed.

Lemma power_half x : sqrt x = power x (1 / 2).
Proof.
  destruct (Rlt_dec 0 x).
  - rewrite power_Rpower, <- Rpower_sqrt by easy. f_equal. lra.
  - rewrite sqrt_neg_0 by lra. unfold power. destruct Rlt_dec; [easy|].
    destruct Req_EM_T as [E|]; [|easy].
    assert (2 * Int_part (1 / 2) = 1)%Z by (apply eq_IZR; rewrite mult_IZR; lra). lia.
Qed.

Lemma power_positive {x e y} : y = power x e -> 0 < x -> 0 < y.
Proof. intros -> H. rewrite power_Rpower by easy. apply exp_pos. Qed.

Lemma power_nonnegative {x} e : 0 <= x -> 0 <= power x e.
Proof.
  intros [H| <-]; [left; now apply (power_positive eq_refl)|].
  destruct (Req_dec e 0) as [->|]; [rewrite <- power_integer; simpl | rewrite power_of_zero]; lra.
Qed.

Lemma power_power x k e : 0 <= x -> power (power x k) e = power x (k * e).
Proof.
  intros [H| <-].
  - rewrite (power_Rpower (power x k)) by now apply (power_positive eq_refl).
    rewrite !power_Rpower by easy. apply Rpower_mult.
  - destruct (Req_dec k 0) as [->|]; [rewrite Rmult_0_l, <- power_integer; apply power_of_one|].
    rewrite (power_of_zero k) by easy.
    destruct (Req_dec e 0) as [->|]; [now rewrite Rmult_0_r | rewrite !power_of_zero;
      auto with real].
Qed.

Lemma power_nested {x k e m y z w} :
  0 <= x -> y = power x k -> z = power y e -> w = power x m -> k * e = m -> z = w.
Proof. intros H -> -> -> <-. now apply power_power. Qed.

Lemma power_product {x y e a b} :
  0 <= x -> 0 <= y -> power x e = a -> power y e = b -> power (x * y) e = a * b.
Proof.
  intros X Y <- <-. destruct (Req_dec e 0) as [->|]; [rewrite <- !power_integer; simpl; ring|].
  destruct X as [X| <-]; [|rewrite Rmult_0_l, power_of_zero by easy; ring].
  destruct Y as [Y| <-]; [|rewrite Rmult_0_r, power_of_zero by easy; ring].
  rewrite !power_Rpower by nra. symmetry. now apply Rpower_mult_distr.
Qed.

Lemma power_exp {x l e y} : x = exp l -> y = power x e -> y = exp (e * l).
Proof. intros -> ->. rewrite power_Rpower by apply exp_pos. unfold Rpower. now rewrite ln_exp. Qed.

Lemma exp_product {x y a b} : x = exp a -> y = exp b -> x * y = exp (a + b).
Proof. intros -> ->. now rewrite exp_plus. Qed.

Lemma ln_unique {x l} : x = exp l -> ln x = l.
Proof. intros ->. apply ln_exp. Qed.

Lemma Rabs_unique {x y} : 0 <= y -> y ^ 2 = x ^ 2 -> Rabs x = y.
Proof. intros. unfold Rabs. destruct Rcase_abs; nra. Qed.

Lemma sin_square x : sin x ^ 2 = 1 - cos x ^ 2.
Proof. generalize (sin2 x). unfold Rsqr. lra. Qed.

Lemma sin_quarter x : sin (x + PI / 2) = cos x.
Proof. rewrite sin_plus, sin_PI2, cos_PI2. ring. Qed.

Lemma cos_quarter x : cos (x + PI / 2) = - sin x.
Proof. rewrite cos_plus, sin_PI2, cos_PI2. ring. Qed.

Lemma sin_turns x k : sin (x + 2 * IZR k * PI) = sin x.
Proof.
  destruct (Z_le_dec 0 k).
  - rewrite <- (Z2Nat.id k), <- INR_IZR_INZ by easy. apply sin_period.
  - rewrite <- (sin_period _ (Z.to_nat (- k))), INR_IZR_INZ, Z2Nat.id, opp_IZR by lia.
    f_equal. ring.
Qed.

Lemma cos_turns x k : cos (x + 2 * IZR k * PI) = cos x.
Proof. rewrite <- !sin_quarter, <- (sin_turns (x + PI / 2) k). f_equal. ring. Qed.

Ltac reduce_angle :=
  rewrite ?sin_turns, ?cos_turns; repeat (rewrite sin_quarter || rewrite cos_quarter);
  rewrite ?sin_neg, ?cos_neg, ?atan_opp, ?asin_opp, ?sin_0, ?cos_0, ?atan_0, ?asin_0; lra.

Lemma factor_nonzero {p x e y r} : p <> 0 -> p = y * r -> y = power x e -> e <> 0 -> x <> 0.
Proof. intros H -> -> E ->. rewrite power_of_zero in H by easy. lra. Qed.

Lemma power_zero {x e y} : y = power x e -> y = 0 -> 0 <= x \/ (exists k, e = IZR k) -> x = 0.
Proof.
  intros E Z [X|[k ->]]; [generalize (power_positive E); lra|]. rewrite <- power_integer in E.
  generalize (powerRZ_NOR x k). lra.
Qed.

Lemma even_pow_abs k x : Rabs x ^ (2 * k) = x ^ (2 * k).
Proof. now rewrite !pow_mult, pow2_abs. Qed.

Lemma even_pow_sign k x : 0 <= x ^ (2 * k) /\ (x <> 0 -> 0 < x ^ (2 * k)).
Proof.
  rewrite <- even_pow_abs. split; [apply pow_le, Rabs_pos | intros; now apply pow_lt, Rabs_pos_lt].
Qed.

(* F is strictly increasing on D. *)
Definition increasing_on (D : R -> Prop) (F : R -> R) :=
  forall x y, D x -> D y -> x < y -> F x < F y.

Lemma compare_values {D F} (H : increasing_on D F) c x :
  D c -> D x -> c < x /\ F c < F x \/ c = x /\ F c = F x \/ x < c /\ F x < F c.
Proof. intros. destruct (Rtotal_order c x) as [|[->|]]; auto 6. Qed.

Lemma exp_increasing_on : increasing_on (fun _ => True) exp.
Proof. intros x y _ _. apply exp_increasing. Qed.

Lemma ln_increasing_on : increasing_on (fun x => 0 < x) ln.
Proof. intros x y H _. now apply ln_increasing. Qed.

Lemma atan_increasing_on : increasing_on (fun _ => True) atan.
Proof. intros x y _ _. apply atan_increasing. Qed.

Lemma atan_range x : -2 < atan x < 2.
Proof. generalize (atan_bound x) PI_4. lra. Qed.

Lemma asin_increasing_on : increasing_on (fun x => -1 <= x <= 1) asin.
Proof.
  intros x y X Y H. generalize (asin_bound x) (asin_bound y). intros.
  apply sin_increasing_0; try lra. now rewrite !sin_asin.
Qed.

Lemma asin_range x : -2 <= asin x <= 2.
Proof. generalize (asin_bound x) PI_4. lra. Qed.

Lemma sqrt_increasing_on : increasing_on (fun x => 0 <= x) sqrt.
Proof. intros x y. apply sqrt_lt_1. Qed.

Lemma power_increasing_on e : 0 < e -> increasing_on (fun x => 0 <= x) (fun x => power x e).
Proof.
  intros E x y [X| <-] _ H.
  - rewrite !power_Rpower by lra. now apply Rlt_Rpower_l.
  - rewrite power_of_zero by lra. now apply (power_positive eq_refl).
Qed.

Lemma pow_increasing_on k : increasing_on (fun x => 0 <= x) (fun x => x ^ S k).
Proof.
  intros x y X _ H. assert (0 < y ^ k) by (apply pow_lt; lra).
  assert (x ^ k <= y ^ k) by (apply pow_incr; lra). simpl. nra.
Qed.

Lemma odd_pow_increasing_on k : increasing_on (fun _ => True) (fun x => x ^ S (2 * k)).
Proof.
  intros x y _ _ H. generalize (pow_increasing_on (2 * k) x y) (pow_increasing_on (2 * k) (- y)
    (- x)).
  generalize (even_pow_sign k x) (even_pow_sign k y). cbn [pow].
  rewrite <- (even_pow_abs k (- x)), <- (even_pow_abs k (- y)), !Rabs_Ropp, !even_pow_abs.
  generalize (x ^ (2 * k)) (y ^ (2 * k)). intros.
  destruct (Rle_dec 0 x); [lra|]. destruct (Rle_dec y 0); [lra | nra].
Qed.

Definition same_sign (x y : R) := 0 < x /\ 0 < y \/ x = 0 /\ y = 0 \/ x < 0 /\ y < 0.

Lemma odd_power_sign k {x y} : y = power x (IZR (2 * k + 1)) -> same_sign x y.
Proof.
  intros ->. destruct (Req_dec x 0) as [->|N].
  - right; left. split; [easy|]. apply power_of_zero, not_0_IZR. lia.
  - assert (0 < powerRZ x k * powerRZ x k) by (generalize (powerRZ_NOR x k N); nra).
    rewrite <- power_integer. replace (2 * k)%Z with (k + k)%Z by lia.
    rewrite !powerRZ_add, powerRZ_1 by easy.
    destruct (Rlt_dec 0 x); [left | right; right]; nra.
Qed.

Ltac split_absolute := unfold Rabs in *; repeat destruct Rcase_abs; lra.

(* `nra` alone misses a strict bound that needs a factor to be nonzero. *)
Ltac multiply_bounds x y :=
  nra || (destruct (Rtotal_order 0 x) as [|[|]], (Rtotal_order 0 y) as [|[|]]; nra).

Ltac evaluate_exactly :=
  rewrite ?exp_0, ?ln_1, ?sqrt_0, ?sqrt_1, ?sin_0, ?cos_0, ?atan_0, ?asin_0, ?power_of_one;
  rewrite ?power_of_zero by lra; lra.

Ltac evaluate_interval :=
  rewrite ?power_Rpower by interval with (i_prec 160);
  rewrite ?asin_atan by (split; interval with (i_prec 160));
  unfold Rpower, Rsqr; repeat split; interval with (i_prec 160).

Lemma rule_cases {x} {p : Prop} : (0 <= x -> p) -> (0 <= - x -> p) -> p.
Proof. intros A B. destruct (Rle_dec 0 x); [apply A | apply B]; lra. Qed.

Lemma rule_cases_strict {x} {p : Prop} : (0 < x -> p) -> (0 < - x -> p) -> (x = 0 -> p) -> p.
Proof. intros A B C. destruct (Rtotal_order 0 x) as [|[|]]; [apply A | apply C | apply B]; lra. Qed.

Lemma rule_contradiction {p : Prop} : 0 < 0 -> p.
Proof. lra. Qed.

Lemma rule_rewrite (p : R -> Prop) {x y} : x = y -> p y -> p x.
Proof. now intros ->. Qed.

Ltac evaluate_constant := first [exact I | lra | evaluate_exactly | evaluate_interval].

Lemma absorb_product x y {d e} :
  0 <= e + d -> 0 <= e - d -> 0 <= 2 * d * x * y + e * (x ^ 2 + y ^ 2).
Proof.
  intros A B.
  generalize (Rmult_le_pos _ _ A (pow2_ge_0 (x + y))) (Rmult_le_pos _ _ B (pow2_ge_0 (x - y))). lra.
Qed.
