(* At 0, g has the value y and the derivative d. *)
Definition jet (g : R -> R) (y d : R) := g 0 = y /\ derivable_pt_lim g 0 d.

(* The derivative of F at x in each direction v is the sum of gradient * v. *)
Definition is_gradient n (F : (nat -> R) -> R) (x gradient : nat -> R) :=
  forall v, derivable_pt_lim (fun h => F (fun i => x i + h * v i)) 0
    (Total n (fun i => gradient i * v i)).

Lemma jet_slope {g y d e} : jet g y d -> d = e -> jet g y e.
Proof. now intros H <-. Qed.

Lemma jet_constant c : jet (fun _ => c) c 0.
Proof. split; [easy | apply derivable_pt_lim_const]. Qed.

Lemma jet_Rplus {g y d k z e} : jet g y d -> jet k z e -> jet (fun h => g h + k h) (y + z) (d + e).
Proof. intros [<- G] [<- K]. split; [easy | exact (derivable_pt_lim_plus _ _ _ _ _ G K)]. Qed.

Lemma jet_Rmult {g y d k z e} :
  jet g y d -> jet k z e -> jet (fun h => g h * k h) (y * z) (d * z + y * e).
Proof. intros [<- G] [<- K]. split; [easy | exact (derivable_pt_lim_mult _ _ _ _ _ G K)]. Qed.

Lemma jet_chain {F c g y d} :
  derivable_pt_lim F y c -> jet g y d -> jet (fun h => F (g h)) (F y) (c * d).
Proof. intros H [<- G]. split; [easy | exact (derivable_pt_lim_comp _ _ _ _ _ G H)]. Qed.

Lemma jet_line x v : jet (fun h => x + h * v) x v.
Proof.
  split; [ring|]. intros e E. exists (mkposreal 1 Rlt_0_1). intros h H _.
  replace (_ - v) with 0 by (field; easy). now rewrite Rabs_R0.
Qed.

Lemma jet_Total {n} {g : nat -> R -> R} {y d} :
  (forall i, (i < n)%nat -> jet (g i) (y i) (d i)) ->
  jet (fun h => Total n (fun i => g i h)) (Total n y) (Total n d).
Proof. induction n; intros H; simpl; [apply jet_constant | apply jet_Rplus; auto]. Qed.

Lemma jet_Apply {n} K i {g : nat -> R -> R} {y d} :
  (forall j, (j < n)%nat -> jet (g j) (y j) (d j)) ->
  jet (fun h => Apply n K (fun j => g j h) i) (Apply n K y i) (Apply n K d i).
Proof.
  intros H. apply (@jet_Total n (fun j h => K i j * g j h)). intros j Hj.
  apply (jet_slope (jet_Rmult (jet_constant _) (H j Hj))). ring.
Qed.

Lemma derivative_locally F G x d r :
  0 < r -> (forall y, Rabs (y - x) < r -> F y = G y) ->
  derivable_pt_lim F x d -> derivable_pt_lim G x d.
Proof.
  intros R E H e He. destruct (H e He) as [[s S] B].
  exists (mkposreal _ (Rmin_pos _ _ R S)). simpl in *. intros h Hh small.
  generalize (Rmin_l r s) (Rmin_r r s). intros.
  rewrite <- !E; [apply B; lra | |]; revert small; split_absolute.
Qed.

Lemma derivative_Ropp x : derivable_pt_lim Ropp x (-1).
Proof. exact (derivable_pt_lim_opp _ _ _ (derivable_pt_lim_id x)). Qed.

Lemma derivative_Rinv {x} : x <> 0 -> derivable_pt_lim Rinv x (- / x ^ 2).
Proof.
  intros H. apply (derivative_locally (fun y => 1 / y) _ _ _ 1); [lra | intros; lra |].
  replace (- / x ^ 2) with ((0 * x - 1 * 1) / Rsqr x) by (unfold Rsqr; now field).
  exact (derivable_pt_lim_div _ _ _ _ _ (derivable_pt_lim_const 1 x) (derivable_pt_lim_id x) H).
Qed.

Lemma derivative_pow k x : derivable_pt_lim (fun y => y ^ k) x (IZR (Z.of_nat k) * x ^ pred k).
Proof. rewrite <- INR_IZR_INZ. apply derivable_pt_lim_pow. Qed.

Lemma derivative_exp x : derivable_pt_lim exp x (exp x).
Proof. apply derivable_pt_lim_exp. Qed.

Lemma derivative_ln {x} : 0 < x -> derivable_pt_lim ln x (/ x).
Proof. apply derivable_pt_lim_ln. Qed.

Lemma derivative_sin x : derivable_pt_lim sin x (cos x).
Proof. apply derivable_pt_lim_sin. Qed.

Lemma derivative_cos x : derivable_pt_lim cos x (- sin x).
Proof. apply derivable_pt_lim_cos. Qed.

Lemma derivative_atan x : derivable_pt_lim atan x (/ (1 + x ^ 2)).
Proof. apply derivable_pt_lim_atan. Qed.

Lemma derivative_asin {x} :
  0 < 1 - x ^ 2 -> derivable_pt_lim asin x (power (1 - x ^ 2) (- (1 / 2))).
Proof.
  intros H. assert (B : -1 < x < 1) by nra.
  apply (derive_pt_eq_1 _ _ _ (derivable_pt_asin x B)).
  rewrite derive_pt_asin, power_Rpower, Rpower_Ropp, <- power_Rpower, <- power_half, Rsqr_pow2
    by easy. lra.
Qed.

Lemma derivative_Rabs {x} : x <> 0 -> derivable_pt_lim Rabs x (x * / Rabs x).
Proof.
  intros H. destruct (Rlt_dec 0 x).
  - rewrite Rabs_pos_eq, Rinv_r by lra. now apply Rabs_derive_1.
  - rewrite Rabs_left by lra. replace (x * / - x) with (-1) by now field. apply Rabs_derive_2. lra.
Qed.

Lemma power_magnitude x e : x <> 0 -> Rabs (power x e) <= Rpower (Rabs x) e.
Proof.
  intros H. assert (P : 0 < Rpower (Rabs x) e) by apply exp_pos. unfold power. destruct Rlt_dec.
  - rewrite (Rabs_pos_eq x) in * by lra. split_absolute.
  - destruct Req_EM_T as [E|]; [|rewrite Rabs_R0; lra].
    rewrite E at 2. rewrite <- powerRZ_Rpower by now apply Rabs_pos_lt.
    destruct (Int_part e); simpl; rewrite ?Rabs_R1, ?Rabs_inv, ?RPow_abs; lra.
Qed.

Lemma Rpower_small {e bound x} :
  0 < e -> 0 < bound -> 0 < x < Rpower bound (/ e) -> Rpower x e < bound.
Proof.
  intros E B X. apply Rlt_le_trans with (Rpower (Rpower bound (/ e)) e); [now apply Rlt_Rpower_l|].
  rewrite Rpower_mult, Rinv_l, Rpower_1; lra.
Qed.

Lemma derivative_power {x} e :
  0 < x \/ 0 <= x /\ 0 < e - 1 -> derivable_pt_lim (fun y => power y e) x (e * power x (e - 1)).
Proof.
  intros H. destruct (Rlt_dec 0 x) as [X|X].
  - rewrite power_Rpower by easy. apply (derivative_locally (fun y => Rpower y e) _ _ _ x X).
    + intros y Y. rewrite power_Rpower; [easy | revert Y; split_absolute].
    + now apply derivable_pt_lim_power.
  - replace x with 0 by lra. intros bound B.
    exists (mkposreal (Rpower bound (/ (e - 1))) (exp_pos _)). simpl. intros h Hh small.
    pose proof (Rabs_pos_lt h Hh) as A. rewrite Rplus_0_l, !power_of_zero by lra.
    replace (_ - e * 0) with (power h e * / h) by lra. rewrite Rabs_mult, Rabs_inv.
    apply Rle_lt_trans with (Rpower (Rabs h) (e - 1)); [|apply Rpower_small; lra].
    unfold Rminus. rewrite Rpower_plus, Rpower_Ropp, Rpower_1 by easy.
    apply Rmult_le_compat_r; [auto with real | now apply power_magnitude].
Qed.

Lemma derivative_sqrt {x} : 0 < x -> derivable_pt_lim sqrt x (/ (2 * sqrt x)).
Proof. apply derivable_pt_lim_sqrt. Qed.

Lemma jet_power {g y d k z e} :
  0 < y -> jet g y d -> jet k z e ->
  jet (fun h => power (g h) (k h)) (power y z) (power y z * (e * ln y + z * (/ y * d))).
Proof.
  intros Y G K.
  destruct (jet_chain (derivative_exp _) (jet_Rmult K (jet_chain (derivative_ln Y) G))) as [_ D].
  destruct G as [<- G], K as [<- _]. split; [easy|]. rewrite power_Rpower by easy.
  destruct (derivable_continuous_pt g 0 (exist _ d G) _ Y) as (r & R & near).
  refine (derivative_locally _ _ _ _ r R _ D). intros h H. rewrite power_Rpower; [easy|].
  destruct (Req_dec 0 h) as [<-|N]; [easy|]. generalize (near h (conj (conj I N) H)).
  simpl. unfold R_dist. split_absolute.
Qed.

Lemma jet_shift {G y d} g u : jet G y d -> (forall h, G h = g (u + h)) -> derivable_pt_lim g u d.
Proof.
  intros [_ H] E e He. destruct (H e He) as [r B]. exists r. intros h. specialize (B h).
  now rewrite !E, Rplus_0_l, Rplus_0_r in B.
Qed.

Definition is_interval (D : R -> Prop) := forall a b u, D a -> D b -> a <= u <= b -> D u.

Lemma mean_value {D g g'} a b :
  is_interval D -> (forall u, D u -> derivable_pt_lim g u (g' u)) -> D a -> D b -> a < b ->
  exists c, D c /\ a < c < b /\ g b - g a = g' c * (b - a).
Proof.
  intros I H A B L. destruct (MVT_cor2 g g' a b L) as (c & E & C).
  - intros. now apply H, (I a b).
  - exists c. split; [apply (I a b); auto; lra | easy].
Qed.

Lemma rule_taylor_1 (D : R -> Prop) g g' a b :
  is_interval D -> (forall u, D u -> derivable_pt_lim g u (g' u)) -> D a -> D b ->
  exists c, D c /\ g b - g a = g' c * (b - a).
Proof.
  intros I H A B. destruct (Rtotal_order a b) as [L|[<-|L]].
  - destruct (mean_value a b I H A B L) as (c & ? & _ & ?). now exists c.
  - exists a. split; [easy | ring].
  - destruct (mean_value b a I H B A L) as (c & ? & _ & ?). exists c. split; [easy | lra].
Qed.

(* The remainder is a multiple of the second derivative at some point, and positive if a <> b. *)
Lemma rule_taylor_2 (D : R -> Prop) g g' g'' a b :
  is_interval D -> (forall u, D u -> derivable_pt_lim g u (g' u)) ->
  (forall u, D u -> derivable_pt_lim g' u (g'' u)) -> D a -> D b ->
  exists c w, D c /\ 0 <= w /\ (b - a <> 0 -> 0 < w) /\ g b - g a - g' a * (b - a) = g'' c * w.
Proof.
  intros I H K A B. destruct (Rtotal_order a b) as [L|[<-|L]].
  - destruct (mean_value a b I H A B L) as (x & X & M & E).
    destruct (mean_value a x I K A X (proj1 M)) as (c & ? & _ & F).
    exists c, ((x - a) * (b - a)). rewrite <- Rmult_assoc, <- F. repeat split; auto; nra.
  - exists a, 0. repeat split; auto; lra.
  - destruct (mean_value b a I H B A L) as (x & X & M & E).
    destruct (mean_value x a I K X A (proj2 M)) as (c & ? & _ & F).
    exists c, ((a - x) * (a - b)). rewrite <- Rmult_assoc, <- F. repeat split; auto; nra.
Qed.

Lemma taylor_1_sign (D : R -> Prop) g g' a b :
  is_interval D -> (forall u, D u -> derivable_pt_lim g u (g' u)) -> D a -> D b -> 0 <= b - a ->
  ((forall u, D u -> 0 <= g' u) -> 0 <= g b - g a) /\
  ((forall u, D u -> 0 < g' u) -> b - a <> 0 -> 0 < g b - g a).
Proof.
  intros I H A B L. destruct (rule_taylor_1 D g g' a b I H A B) as (c & C & ->).
  split; intros S; specialize (S c C); nra.
Qed.

Lemma taylor_2_sign (D : R -> Prop) g g' g'' a b :
  is_interval D -> (forall u, D u -> derivable_pt_lim g u (g' u)) ->
  (forall u, D u -> derivable_pt_lim g' u (g'' u)) -> D a -> D b ->
  ((forall u, D u -> 0 <= g'' u) -> 0 <= g b - g a - g' a * (b - a)) /\
  ((forall u, D u -> 0 < g'' u) -> b - a <> 0 -> 0 < g b - g a - g' a * (b - a)).
Proof.
  intros I H K A B. destruct (rule_taylor_2 D g g' g'' a b I H K A B) as (c & w & C & ? & W & ->).
  split; intros S; specialize (S c C); [nra | intros N; specialize (W N); nra].
Qed.
