// A plugin for clang. A precompiled header drops some of what clang notes for later, mostly in order to warn or refuse.
// This writes that into the header, and puts it back when the header is read. What it can't put back, it reports.
#include <cstdint> // LLVM 18's headers count on it

#include <clang/AST/Attr.h>
#include <clang/Basic/Version.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Sema.h>
#include <clang/Sema/SemaConsumer.h>

static_assert(CLANG_VERSION_MAJOR == __clang_major__ && CLANG_VERSION_MINOR == __clang_minor__ &&
                  CLANG_VERSION_PATCHLEVEL == __clang_patchlevel__,
              "these are the headers of another clang");

using namespace clang;

namespace {

using Decls = SmallVector<NamedDecl *>;

// The lists in a header.
constexpr StringRef DEFERRED = "deferred", SUPPRESSED = "suppressed", UNUSED_FIELDS = "unused fields";
constexpr StringRef MARKED = "marked", MACROS = "macros", HOST_USES = "host uses", EXTERNAL_USES = "external uses";

constexpr StringRef UNFIT = "offload-preamble is unfit: a header ";

bool isAvailability(const Attr *attr) { return isa<DeprecatedAttr, UnavailableAttr>(attr); }

/** CUB leaves a `#pragma diagnostic push` open, and the header doesn't keep the state that a pop would bring back. */
struct UnmatchedPops : PPCallbacks {
  DiagnosticsEngine &diags;
  unsigned standIn, depth = 0;

  UnmatchedPops(DiagnosticsEngine &diags, unsigned standIn) : diags(diags), standIn(standIn) {
    // Only a pop that succeeds is reported.
    diags.pushMappings({});
  }
  void PragmaDiagnosticPush(SourceLocation, StringRef) override { depth++; }
  void PragmaDiagnosticPop(SourceLocation place, StringRef) override {
    if (depth-- == 0) diags.Report(place, standIn);
  }
};

class CarryOver : public SemaConsumer {
  Sema *sema = nullptr;
  /** How many precompiled headers were read, each on top of the last. */
  unsigned layers = 0;
  /** Declarations whose attributes act beyond them. */
  Decls marked;

public:
  void InitializeSema(Sema &given) override {
    sema = &given;
    while (find(MACROS, layers + 1)) layers++;
    if (layers == 0) return;
    // This fails the compile just where a dropped message would be given. Then the plain one is run.
    unsigned standIn = sema->Diags.getCustomDiagID(DiagnosticsEngine::Error, "offload-preamble holds a message back");
    PartialDiagnostic message(standIn, sema->Context.getDiagAllocator());
    sema->PP.addPPCallbacks(std::make_unique<UnmatchedPops>(sema->Diags, standIn));
    // An error in a host-and-device function waits until a kernel reaches the function, or the host does.
    for (NamedDecl *decl : read(DEFERRED))
      sema->DeviceDeferredDiags[cast<FunctionDecl>(decl)].emplace_back(decl->getLocation(), message);
    // A warning in a template's signature waits for a call.
    for (NamedDecl *decl : read(SUPPRESSED))
      sema->SuppressedDiagnostics[decl].emplace_back(decl->getLocation(), message);
    for (NamedDecl *field : read(UNUSED_FIELDS)) sema->UnusedPrivateFields.insert(field);
    // These decide which device variables are emitted and registered.
    ASTContext &ast = sema->Context;
    for (NamedDecl *decl : read(HOST_USES)) ast.CUDADeviceVarODRUsedByHost.insert(cast<VarDecl>(decl));
    for (NamedDecl *decl : read(EXTERNAL_USES)) ast.CUDAExternalDeviceDeclODRUsedByHost.insert(cast<ValueDecl>(decl));
    llvm::append_range(marked, read(MARKED));
    for (NamedDecl *decl : marked) restoreMarks(decl);
    for (const AnnotateAttr *pragma : find(MACROS, layers)->specific_attrs<AnnotateAttr>()) restoreMacro(*pragma);
  }

  /** Runs before the header is written. Each list includes those of the header below. */
  void HandleTranslationUnit(ASTContext &ast) override {
    if (sema->TUKind != TU_Prefix) return;
    if (const char *pragma = openPragma()) llvm::errs() << UNFIT << "leaves `#pragma " << pragma << "` open\n";
    // A source could put something of another kind there, which is an error.
    if (!ast.SectionInfos.empty()) llvm::errs() << UNFIT << "names a section\n";
    write(DEFERRED, withMessages(sema->DeviceDeferredDiags));
    write(SUPPRESSED, withMessages(sema->SuppressedDiagnostics));
    write(UNUSED_FIELDS, sema->UnusedPrivateFields);
    write(HOST_USES, ast.CUDADeviceVarODRUsedByHost);
    write(EXTERNAL_USES, ast.CUDAExternalDeviceDeclODRUsedByHost);
    findMarked(ast.getTranslationUnitDecl());
    write(MARKED, marked);
    writeMacros();
    // A header without declarations has no table of names yet.
    ast.getTranslationUnitDecl()->buildLookup();
  }

private:
  /** One that would act on the source too, and that a precompiled header forgets. */
  const char *openPragma() {
    // Clang itself pushes `__GCC_DESTRUCTIVE_SIZE` and its twin.
    for (const auto &[macro, pushed] : sema->PP.PragmaPushMacroInfo)
      if (!pushed.empty() && !macro->getName().contains("STRUCTIVE_SIZE")) return "push_macro";
    for (auto *section : {&sema->PragmaClangBSSSection, &sema->PragmaClangDataSection, &sema->PragmaClangRodataSection,
                          &sema->PragmaClangRelroSection, &sema->PragmaClangTextSection})
      if (section->Valid) return "clang section";
    if (sema->VisContext) return "GCC visibility push";
    if (!sema->PragmaAttributeStack.empty()) return "clang attribute push";
    if (sema->PP.getMaxTokensOverrideLoc().isValid()) return "clang max_tokens_total";
    if (!sema->ExtnameUndeclaredIdentifiers.empty()) return "redefine_extname";
    return sema->PP.getLastFPEvalPragmaLocation().isValid() ? "clang fp eval_method" : nullptr;
  }

  /** Clang's own node for a list of declarations, which generates no code. */
  template <class Range> UsingPackDecl *write(StringRef name, const Range &given) {
    Decls decls;
    for (const NamedDecl *decl : given) decls.push_back(const_cast<NamedDecl *>(decl));
    // Sets are in the order of addresses, which differs from run to run.
    llvm::sort(decls, [](const Decl *a, const Decl *b) { return a->getID() < b->getID(); });
    ASTContext &ast = sema->Context;
    auto *list = UsingPackDecl::Create(ast, ast.getTranslationUnitDecl(), nullptr, decls);
    list->setDeclName(nameOf(name, layers + 1));
    list->setImplicit();
    ast.getTranslationUnitDecl()->addDecl(list);
    return list;
  }

  IdentifierInfo *nameOf(StringRef name, unsigned layer) {
    return sema->PP.getIdentifierInfo(("offload " + name + " " + Twine(layer)).str());
  }

  const UsingPackDecl *find(StringRef name, unsigned layer) {
    return sema->Context.getTranslationUnitDecl()->lookup(nameOf(name, layer)).find_first<UsingPackDecl>();
  }

  ArrayRef<NamedDecl *> read(StringRef name) { return find(name, layers)->expansions(); }

  template <class Held> Decls withMessages(const Held &held) {
    auto isShown = [&](const PartialDiagnosticAt &message) {
      return sema->Diags.getDiagnosticLevel(message.second.getDiagID(), message.first) > DiagnosticsEngine::Note;
    };
    Decls decls;
    for (const auto &[decl, messages] : held)
      if (decl && llvm::any_of(messages, isShown)) decls.push_back(const_cast<NamedDecl *>(cast<NamedDecl>(&*decl)));
    return decls;
  }

  void findMarked(const DeclContext *scope) {
    for (Decl *decl : scope->noload_decls()) {
      if (isa<NamespaceDecl, LinkageSpecDecl>(decl)) findMarked(cast<DeclContext>(decl));
      if (auto *generic = dyn_cast<TemplateDecl>(decl)) decl = generic->getTemplatedDecl();
      if (!decl || decl->isFromASTFile() || !decl->hasAttrs()) continue;
      bool isNewlyDeprecated = decl->getCanonicalDecl()->isFromASTFile() && llvm::any_of(decl->attrs(), isAvailability);
      if (isNewlyDeprecated || decl->hasAttr<TypeTagForDatatypeAttr>()) marked.push_back(cast<NamedDecl>(decl));
    }
  }

  void restoreMarks(NamedDecl *decl) {
    // Of a type that two headers declare, lookup may find the first, such as `auto_ptr` before it is deprecated. Plain
    // clang finds it only from code above the second, so the warning names the preamble, and the plain compile is run.
    for (Decl *earlier = decl->getPreviousDecl(); earlier; earlier = earlier->getPreviousDecl())
      if (llvm::none_of(earlier->attrs(), isAvailability))
        for (const Attr *attr : llvm::make_filter_range(decl->attrs(), isAvailability)) {
          Attr *copy = attr->clone(sema->Context);
          if (auto *warning = dyn_cast<DeprecatedAttr>(copy)) warning->setMessage(sema->Context, "offload-preamble");
          earlier->addAttr(copy);
        }

    // MPI's headers tie a number to a type this way.
    auto *variable = dyn_cast<VarDecl>(decl);
    if (!variable || !variable->getInit()) return;
    if (auto number = variable->getInit()->getIntegerConstantExpr(sema->Context))
      for (const auto *tag : decl->specific_attrs<TypeTagForDatatypeAttr>())
        sema->RegisterTypeTagForDatatype(tag->getArgumentKind(), number->getZExtValue(), tag->getMatchingCType(),
                                         tag->getLayoutCompatible(), tag->getMustBeNull());
  }

  /** Each `#pragma clang deprecated`, `restrict_expansion` and `final`, as "pragma macro message". */
  void writeMacros() {
    UsingPackDecl *list = write(MACROS, Decls());
    for (const auto &entry : sema->PP.getIdentifierTable()) {
      const IdentifierInfo *macro = entry.getValue();
      if (!macro->isDeprecatedMacro() && !macro->isRestrictExpansion() && !macro->isFinal()) continue;
      auto add = [&](StringRef pragma, SourceLocation place, StringRef message = "") {
        std::string text = (pragma + " " + macro->getName() + " " + message).str();
        list->addAttr(AnnotateAttr::CreateImplicit(sema->Context, text, nullptr, 0, place));
      };
      const auto &[deprecated, restricted, final] = sema->PP.getMacroAnnotations(macro);
      if (deprecated) add("deprecated", deprecated->Location, deprecated->Message);
      if (restricted) add("restrict_expansion", restricted->Location, restricted->Message);
      if (final) add("final", *final);
    }
  }

  void restoreMacro(const AnnotateAttr &note) {
    auto [pragma, rest] = note.getAnnotation().split(' ');
    auto [name, message] = rest.split(' ');
    IdentifierInfo *macro = sema->PP.getIdentifierInfo(name);
    if (pragma == "deprecated") {
      macro->setIsDeprecatedMacro(true);
      sema->PP.addMacroDeprecationMsg(macro, message.str(), note.getLocation());
    } else if (pragma == "restrict_expansion") {
      macro->setIsRestrictExpansion(true);
      sema->PP.addRestrictExpansionMsg(macro, message.str(), note.getLocation());
    } else {
      macro->setIsFinal(true);
      sema->PP.addFinalLoc(macro, note.getLocation());
    }
  }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<CarryOver>();
  }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override { return true; }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

FrontendPluginRegistry::Add<Action> registered("offload-carry-over", "Keeps messages through precompiled headers");

} // namespace
